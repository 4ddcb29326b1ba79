package abi

import "encoding/json"

// Where a manifest is found.
const (
	// ManifestFile is its name in a plugin's folder.
	ManifestFile = "macp.plugin.json"
	// ManifestSection is the name of its custom section in a .wasm file.
	ManifestSection = "macp.manifest"
)

// Manifest describes a plugin. It is read without running the plugin.
type Manifest struct {
	// Also the default id of its agent.
	ID string `json:"id" check:"required,slug"`
	// A name for people to read.
	Name    string `json:"name,omitzero" check:"name"`
	Version string `json:"version,omitzero" check:"max=256"`
	// The ABI version that it was written for.
	ABI         int    `json:"abi,omitzero" check:"min=1,default=1"`
	Description string `json:"description,omitzero" check:"max=4096"`
	// The module, inside the plugin's folder.
	Entry string `json:"entry,omitzero" check:"min=1,default=plugin.wasm"`
	// A JSON Schema for the operator's `config`. Its defaults are applied.
	ConfigSchema json.RawMessage `json:"configSchema,omitzero" check:"max=65536"`
	Agent        AgentSettings   `json:"agent,omitzero"`
	// What it asks for. The operator grants it.
	Permissions Permissions `json:"permissions,omitzero"`
	// Each needs approval.
	Secrets []Secret `json:"secrets,omitzero" check:"items=16"`
	// A value above the default needs approval.
	Limits Limits     `json:"limits,omitzero"`
	Timers []Interval `json:"timers,omitzero" check:"items=64"`
	// The host sets these for the plugin. Each needs read access to its part of the workspace.
	Watches []WatchInput `json:"watches,omitzero" check:"items=64"`
	// What it offers to other agents. This needs approval.
	Tools []Tool `json:"tools,omitzero" check:"items=64"`
	// Each needs the `intercept` grant, or it is never called.
	Hooks []Hook `json:"hooks,omitzero" check:"items=3"`
	// For catalogs, as in OpenClaw's manifest. The host does not act on it.
	Categories []string `json:"categories,omitzero" check:"items=16,name"`
	// For catalogs, as in OpenClaw's manifest. The host does not act on it.
	Catalog json.RawMessage `json:"catalog,omitzero" check:"max=65536"`
	// Labels for a form of `config`, as in OpenClaw's manifest. The host does not act on it.
	UIHints json.RawMessage `json:"uiHints,omitzero" check:"max=65536"`
	// Sections for a form of `config`, as in OpenClaw's manifest. The host does not act on it.
	ConfigGroups json.RawMessage `json:"configGroups,omitzero" check:"max=65536"`
}

// AgentSettings is how a plugin's agent appears on the bus.
type AgentSettings struct {
	// By default the agent's id.
	Name string `json:"name,omitzero" check:"name"`
	// By default `participant`.
	Role string `json:"role,omitzero" check:"name"`
	// The host joins these for the plugin. Each needs the `channels` grant.
	Channels     []string `json:"channels,omitzero" check:"items=256,name"`
	InterestTags []string `json:"interestTags,omitzero" check:"items=64,max=256"`
	// The size of its queue. By default 10,000.
	MaxPendingMessages int64 `json:"maxPendingMessages,omitzero" check:"min=1"`
	// The profile whose tasks it may take. It needs approval. The host creates the profile if there is none.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,name"`
}

// Permissions is what a plugin may do beyond reading its own mail, keeping
// state, setting timers, logging and replying. In a glob, * stands for any
// text and ? for one character.
type Permissions struct {
	// Globs of the channels that it may join and send to.
	Channels []string `json:"channels,omitzero" check:"items=256,name"`
	// Globs of the agents that it may write to first.
	Direct []string `json:"direct,omitzero" check:"items=256,name"`
	// The highest priority that it may send. By default `steering`.
	MaxPriority *Priority `json:"maxPriority,omitzero" check:"min=0,max=3"`
	// Whether its direct calls may evict mail from a full queue. Effects never do.
	Evict     bool            `json:"evict,omitzero"`
	Workspace WorkspaceAccess `json:"workspace,omitzero"`
	// The origins that it may send requests to, such as `https://api.example.com`. `*.` may start the host.
	HTTP []string `json:"http,omitzero" check:"items=64,name"`
	// The folders that it may read, by the names that it knows them under.
	Read map[string]Folder `json:"read,omitzero" check:"items=16"`
	// Globs of the tools that it may call, as `PLUGIN.TOOL`. One with no dot is for that tool of any plugin.
	Tools     []string  `json:"tools,omitzero" check:"items=256,name"`
	Intercept Intercept `json:"intercept,omitzero"`
	// Whether it may take part in the runs that name it.
	Runs bool `json:"runs,omitzero"`
}

// Folder is a folder that a plugin may read. Links, dot files and the host's own files stay hidden.
type Folder struct {
	// In a manifest, a relative path is from the project's folder.
	Path string `json:"path" check:"required,max=4096"`
	// Globs of the files to show, with `*`, `?` and `**`. By default all.
	Include []string `json:"include,omitzero" check:"items=64,name"`
}

// Secret is a variable of the host's environment that the host adds to requests
// for one origin. The plugin gets a placeholder in its `env`.
type Secret struct {
	Env string `json:"env" check:"required,name"`
	// One origin, with no `*.`. It needs the `http` grant.
	Origin string `json:"origin" check:"required,name"`
	// It replaces the plugin's header of this name.
	Header string `json:"header,omitzero" check:"name,default=Authorization"`
	// Put in front of the value, as in `Bearer `.
	Prefix string `json:"prefix,omitzero" check:"max=256"`
	// What to do with a value under 16 bytes, which is otherwise refused: `show` leaves it in responses, and `blank` hides it even in ordinary text. Only the operator's entry may set this.
	IfShort string `json:"ifShort,omitzero" check:"enum=show|blank"`
}

// WorkspaceAccess is what a plugin may do in each part of the workspace. To
// write includes to read.
type WorkspaceAccess struct {
	// Who is on the bus. To write is to set its own status.
	Awareness string `json:"awareness,omitzero" check:"enum=read|write"`
	// File claims, and not the files.
	Files    string `json:"files,omitzero" check:"enum=read|write"`
	Memory   string `json:"memory,omitzero" check:"enum=read|write"`
	Profiles string `json:"profiles,omitzero" check:"enum=read|write"`
	Goals    string `json:"goals,omitzero" check:"enum=read|write"`
	Tasks    string `json:"tasks,omitzero" check:"enum=read|write"`
	// To write is to load the vault from any folder under the vault's roots, and so to read that folder's text files.
	Vault string `json:"vault,omitzero" check:"enum=read|write"`
}

// Limits bounds what a plugin may use. A field left out keeps its default.
type Limits struct {
	// The guest's memory, Extism's blocks and tables together. By default 128.
	MemoryMB int `json:"memoryMB,omitzero" check:"min=2,max=4096"`
	// The time that the guest runs in one call, start-up included. By default 10,000.
	CPUMs int `json:"cpuMs,omitzero" check:"min=1,max=86400000"`
	// Wall time of one call, waits included. By default 300,000.
	TimeoutMs int `json:"timeoutMs,omitzero" check:"min=1,max=86400000"`
	// Deliveries in one call. By default 64; a plugin that calls a model should ask for 1.
	Batch int `json:"batch,omitzero" check:"min=1,max=1000"`
	// Failures of one delivery before it becomes a dead letter. By default 5.
	MaxAttempts int `json:"maxAttempts,omitzero" check:"min=1,max=1000000"`
	// Sends and other writes. By default 1,000; 0 is unlimited.
	WritesPerSecond *int `json:"writesPerSecond,omitzero" check:"min=0,max=1000000000"`
	// State, timers and what it stores in the workspace. By default 64.
	StateMB int `json:"stateMB,omitzero" check:"min=1,max=1048576"`
	// What it sends, counted for each recipient. By default 256; 0 is unlimited.
	SendMBPerHour *int `json:"sendMBPerHour,omitzero" check:"min=0,max=1000000000"`
	// Requests and redirects. Those above it wait. By default 600.
	HTTPPerMinute int `json:"httpPerMinute,omitzero" check:"min=1,max=1000000000"`
	// The same in a day, by UTC. Past it the plugin is paused. By default 10,000.
	HTTPPerDay int `json:"httpPerDay,omitzero" check:"min=1,max=1000000000"`
}

// Interval is a timer that repeats.
type Interval struct {
	Name string `json:"name" check:"required,name"`
	// The time from one firing to the next.
	EveryMs int64 `json:"everyMs" check:"required,min=1,max=3155760000000"`
}
