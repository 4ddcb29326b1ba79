package abi

import "encoding/json"

// Where a manifest is found.
const (
	// ManifestFile is the name of the manifest in a plugin's folder.
	ManifestFile = "macp.plugin.json"
	// ManifestSection is the name of the custom section that holds the manifest in a .wasm file.
	ManifestSection = "macp.manifest"
)

// Manifest describes a plugin. The host reads it without running the plugin.
type Manifest struct {
	// The plugin's id, which is also the default id of its agent.
	ID string `json:"id" check:"required,slug"`
	// A name for people to read.
	Name    string `json:"name,omitzero" check:"name"`
	Version string `json:"version,omitzero" check:"max=256"`
	// The ABI version that the plugin was written for.
	ABI         int    `json:"abi,omitzero" check:"min=1,default=1"`
	Description string `json:"description,omitzero" check:"max=4096"`
	// The path of the module, inside the plugin's folder.
	Entry string `json:"entry,omitzero" check:"min=1,default=plugin.wasm"`
	// A JSON Schema for the operator's `config`. The host applies the schema's defaults.
	ConfigSchema json.RawMessage `json:"configSchema,omitzero" check:"max=65536"`
	Agent        AgentSettings   `json:"agent,omitzero"`
	// The permissions that the plugin asks for. The operator grants them.
	Permissions Permissions `json:"permissions,omitzero"`
	// Each secret needs the operator's approval.
	Secrets []Secret `json:"secrets,omitzero" check:"items=16"`
	// A limit above the default needs the operator's approval.
	Limits Limits     `json:"limits,omitzero"`
	Timers []Interval `json:"timers,omitzero" check:"items=64"`
	// The host sets these watches for the plugin. Each needs read access to its part of the workspace.
	Watches []WatchInput `json:"watches,omitzero" check:"items=64"`
	// The tools that the plugin offers to other agents. They need the operator's approval.
	Tools []Tool `json:"tools,omitzero" check:"items=64"`
	// A hook is called only if the plugin has the `intercept` grant.
	Hooks []Hook `json:"hooks,omitzero" check:"items=3"`
	// For catalogs, as in OpenClaw's manifest. The host ignores this field.
	Categories []string `json:"categories,omitzero" check:"items=16,name"`
	// For catalogs, as in OpenClaw's manifest. The host ignores this field.
	Catalog json.RawMessage `json:"catalog,omitzero" check:"max=65536"`
	// Labels for a form of `config`, as in OpenClaw's manifest. The host ignores this field.
	UIHints json.RawMessage `json:"uiHints,omitzero" check:"max=65536"`
	// Sections for a form of `config`, as in OpenClaw's manifest. The host ignores this field.
	ConfigGroups json.RawMessage `json:"configGroups,omitzero" check:"max=65536"`
}

// AgentSettings describes how a plugin's agent appears on the bus.
type AgentSettings struct {
	// By default the agent's id.
	Name string `json:"name,omitzero" check:"name"`
	// By default `participant`.
	Role string `json:"role,omitzero" check:"name"`
	// The host joins these channels for the plugin. Each needs the `channels` grant.
	Channels     []string `json:"channels,omitzero" check:"items=256,name"`
	InterestTags []string `json:"interestTags,omitzero" check:"items=64,max=256"`
	// How many deliveries the agent's queue holds. By default 10,000.
	MaxPendingMessages int64 `json:"maxPendingMessages,omitzero" check:"min=1"`
	// The profile whose tasks the agent may take. It needs the operator's approval. The host creates the profile if
	// it does not exist.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,name"`
}

// Permissions lists what a plugin may do beyond reading its own messages, keeping state, setting timers, logging and
// replying. In a glob, * stands for any text and ? for one character.
type Permissions struct {
	// Globs of the channels that the plugin may join and send to.
	Channels []string `json:"channels,omitzero" check:"items=256,name"`
	// Globs of the agents that the plugin may send direct messages to. A reply needs no grant.
	Direct []string `json:"direct,omitzero" check:"items=256,name"`
	// The highest priority that the plugin may send. By default `steering`.
	MaxPriority *Priority `json:"maxPriority,omitzero" check:"min=0,max=3"`
	// Whether the plugin's direct calls may evict messages from a full queue. Effects never evict.
	Evict     bool            `json:"evict,omitzero"`
	Workspace WorkspaceAccess `json:"workspace,omitzero"`
	// The origins that the plugin may send requests to, such as `https://api.example.com`. The host name may start
	// with `*.`.
	HTTP []string `json:"http,omitzero" check:"items=64,name"`
	// The folders that the plugin may read, keyed by the name that it passes as `root`.
	Read map[string]Folder `json:"read,omitzero" check:"items=16"`
	// Globs of the tools that the plugin may call, as `PLUGIN.TOOL`. A glob with no dot matches that tool in any
	// plugin.
	Tools     []string  `json:"tools,omitzero" check:"items=256,name"`
	Intercept Intercept `json:"intercept,omitzero"`
	// Whether the plugin may take part in the runs that name it.
	Runs bool `json:"runs,omitzero"`
}

// Folder is a folder that a plugin may read. Links, dot files and the host's own files stay hidden.
type Folder struct {
	// In a manifest, a relative path starts at the project's folder.
	Path string `json:"path" check:"required,max=4096"`
	// Globs of the files to show, with `*`, `?` and `**`. By default all files.
	Include []string `json:"include,omitzero" check:"items=64,name"`
}

// Secret is a variable of the host's environment that the host adds to requests
// for one origin. The plugin gets a placeholder in its `env`.
type Secret struct {
	Env string `json:"env" check:"required,name"`
	// One origin, with no `*.`. The `http` grant must cover it.
	Origin string `json:"origin" check:"required,name"`
	// The header that carries the secret. It replaces any header of this name that the plugin sets.
	Header string `json:"header,omitzero" check:"name,default=Authorization"`
	// Text to put in front of the value, such as `Bearer `.
	Prefix string `json:"prefix,omitzero" check:"max=256"`
	// Allows a value under 16 bytes, which the host otherwise refuses. `show` leaves the value in responses, and
	// `blank` hides it even where it is ordinary text. Only the operator's entry may set this.
	IfShort string `json:"ifShort,omitzero" check:"enum=show|blank"`
}

// WorkspaceAccess lists what a plugin may do in each part of the workspace. Write access includes read access.
type WorkspaceAccess struct {
	// Read access shows who is on the bus. Write access lets the plugin set its own status.
	Awareness string `json:"awareness,omitzero" check:"enum=read|write"`
	// Access to file claims. It gives no access to the files themselves.
	Files    string `json:"files,omitzero" check:"enum=read|write"`
	Memory   string `json:"memory,omitzero" check:"enum=read|write"`
	Profiles string `json:"profiles,omitzero" check:"enum=read|write"`
	Goals    string `json:"goals,omitzero" check:"enum=read|write"`
	Tasks    string `json:"tasks,omitzero" check:"enum=read|write"`
	// Write access lets the plugin load the vault from any folder under the vault's roots, and so read that
	// folder's text files.
	Vault string `json:"vault,omitzero" check:"enum=read|write"`
}

// Limits bounds what a plugin may use. A field left out keeps its default.
type Limits struct {
	// The guest's memory, Extism's blocks and tables together. By default 128.
	MemoryMB int `json:"memoryMB,omitzero" check:"min=2,max=4096"`
	// How long guest code may run in one call, start-up included. By default 10,000.
	CPUMs int `json:"cpuMs,omitzero" check:"min=1,max=86400000"`
	// Wall time of one call, waits included. By default 300,000.
	TimeoutMs int `json:"timeoutMs,omitzero" check:"min=1,max=86400000"`
	// Deliveries in one call. By default 64; a plugin that calls a model should ask for 1.
	Batch int `json:"batch,omitzero" check:"min=1,max=1000"`
	// Conversations that a concurrent plugin's agent handles at the same time, on each host. By default 64.
	Concurrency int `json:"concurrency,omitzero" check:"min=1,max=10000"`
	// How often a delivery may fail before it becomes a dead letter. By default 5.
	MaxAttempts int `json:"maxAttempts,omitzero" check:"min=1,max=1000000"`
	// Sends and other writes. By default 1,000; 0 is unlimited.
	WritesPerSecond *int `json:"writesPerSecond,omitzero" check:"min=0,max=1000000000"`
	// Storage for the plugin's state, timers and workspace data. By default 64.
	StateMB int `json:"stateMB,omitzero" check:"min=1,max=1048576"`
	// The size of the messages that the plugin sends, counted once for each recipient. By default 256; 0 is
	// unlimited.
	SendMBPerHour *int `json:"sendMBPerHour,omitzero" check:"min=0,max=1000000000"`
	// Requests and redirects in a minute. Requests over the limit wait. By default 600.
	HTTPPerMinute int `json:"httpPerMinute,omitzero" check:"min=1,max=1000000000"`
	// Requests and redirects in a UTC day. A plugin that exceeds the limit is paused. By default 10,000.
	HTTPPerDay int `json:"httpPerDay,omitzero" check:"min=1,max=1000000000"`
	// The calls that one turn's journal may record. A turn that makes more fails. By default 100,000.
	JournalSteps int `json:"journalSteps,omitzero" check:"min=1,max=10000000"`
	// The size of one turn's journal. A turn that records more fails. By default 256.
	JournalMB int `json:"journalMB,omitzero" check:"min=1,max=4096"`
}

// Interval is a timer that repeats.
type Interval struct {
	Name string `json:"name" check:"required,name"`
	// The time from one firing to the next.
	EveryMs int64 `json:"everyMs" check:"required,min=1,max=3155760000000"`
}
