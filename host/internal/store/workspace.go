package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Search holds nothing of its own. It reads the text of the workspace's parts.
type Search interface {
	// Passages visits the text of each row of a kind that can be searched: goals,
	// tasks that are done, documents, or the memories on some shelves.
	Passages(kind string, shelves []MemoryScope, visit func(Passage) bool) error
}

// The kinds of row that can be searched, as query_context names them.
const (
	KindGoal   = "goal"
	KindMemory = "memory"
	KindTask   = "task"
	KindDoc    = "vault_doc"
)

// Passage is the searchable text of a row.
type Passage struct {
	// Position grows with each row of the kind.
	Position  int64
	ID        string
	UpdatedAt string
	// Head is a title or a key, and Body the rest.
	Head, Body string
}

// Statuses holds each agent's label and profile.
type Statuses interface {
	Get(agentID string) (*Status, error)
	Put(Status)
}

// Status is an agent's label and profile. Empty fields are stored as NULL.
type Status struct {
	AgentID, Status, ProfileSlug, Reason string
	ChangedAt                            time.Time
}

// Claims holds file claims. One is live until it is released, or the whole
// second in which it expires has begun.
type Claims interface {
	// Scan visits them by path, then age.
	Scan(q ClaimQuery, visit func(abi.Claim) bool) error
	// CountByAgent counts the live ones by agent.
	CountByAgent(now time.Time) (map[string]int64, error)
	Put(abi.Claim)
	Release(claimID, path, reason string, now time.Time)
}

// ClaimQuery selects claims that are not released.
type ClaimQuery struct {
	// LiveAt, if set, leaves out those that have expired by then.
	LiveAt        time.Time
	AgentID, Path string
}

// Memories holds memories. Archived ones are never returned or counted.
type Memories interface {
	// Scan visits those on some shelves, by update and then creation, the latest first.
	Scan(shelves []MemoryScope, visit func(Memory) bool) error
	// ScanKey visits the values of a key in the same order, but ties go to the later row.
	ScanKey(shelf MemoryScope, key string, visit func(Memory) bool) error
	Get(memoryID string) (*Memory, error)
	Count(MemoryScope) (int64, error)
	// Put creates one, or changes its labels and its time of update.
	Put(Memory)
	// ArchiveKey returns how many values the key had.
	ArchiveKey(shelf MemoryScope, key, reason string, now time.Time) (int64, error)
}

// MemoryScope is the memories of one agent, of one channel, or of everyone.
type MemoryScope struct{ Scope, OwnerAgentID, ChannelID string }

// Memory is a row of memories.
type Memory struct {
	abi.Memory
	TagsJSON string
}

// Profiles holds profiles.
type Profiles interface {
	Get(slug string) (*Profile, error)
	// Scan visits them by slug.
	Scan(visit func(Profile) bool) error
	// Put creates or replaces one. The first author stays.
	Put(p Profile, authorAgentID string)
}

// Profile is a row of profiles.
type Profile struct {
	abi.Profile
	SkillsJSON, MemoryKeysJSON, VaultPathsJSON string
}

// Goals holds goals. They are read with the counts of their progress, but not its ratio.
type Goals interface {
	Get(goalID string) (*abi.Goal, error)
	// GetBare leaves out the progress, whose cost grows with the goal's tasks.
	GetBare(goalID string) (*abi.Goal, error)
	// Scan visits them by age, the oldest first.
	Scan(q GoalQuery, visit func(abi.Goal) bool) error
	Put(abi.Goal)
}

// GoalQuery selects goals.
type GoalQuery struct {
	Type, Status, OwnerAgentID, ParentGoalID string
	// Roots keeps those with no parent.
	Roots bool
}

// Tasks holds tasks.
type Tasks interface {
	Get(taskID string) (*Task, error)
	// Scan visits those not archived: the most urgent first, and then the newest.
	// An unknown priority ranks as the lowest.
	Scan(q TaskQuery, visit func(Task) bool) error
	// ScanSubtasks visits a task's direct ones, the oldest first.
	ScanSubtasks(taskID string, visit func(Task) bool) error
	Put(Task)
	// Archive returns how many it archived.
	Archive(q TaskQuery, now time.Time) (int64, error)
}

// Task is a row of tasks.
type Task struct {
	abi.Task
	AssignedSessionID *string
}

// TaskQuery selects tasks that are not archived.
type TaskQuery struct{ Status, ProfileSlug, Priority, GoalID, AssignedAgentID string }

// Vault holds the documents of one folder.
type Vault interface {
	// Scan visits them by path, without their content.
	Scan(visit func(Doc) bool) error
	ByPath(path string) (*Doc, error)
	ByID(docID string) (*Doc, error)
	Replace(rootPath, agentID string, docs []Doc, now time.Time)
}

// Doc is a row of the vault.
type Doc struct {
	abi.FullDoc
	TagsJSON string
	// Hash is the SHA-256 of the content, in hex. It is not read.
	Hash string
}

// Watches holds what agents have asked to be told of.
type Watches interface {
	// OfAgent lists an agent's, by id.
	OfAgent(agentID string) ([]Watch, error)
	// OnTopic lists the watches of a topic whose session is active, by agent and id.
	OnTopic(topic string) ([]Watch, error)
	// AnyWithPrefix reports whether any watch has a topic that starts so.
	AnyWithPrefix(topicPrefix string) (bool, error)
	Put(Watch)
	Delete(agentID, watchID string)
	DeleteAll(agentID string)
}

// Watch is a row of watches.
type Watch struct {
	abi.WatchInput
	AgentID, SessionID string
	// Topic lets a change skip the watches that cannot match it.
	Topic string
	// Declared reports that it comes from a manifest.
	Declared bool
	// Behind is empty unless a full queue made it miss part of its backlog.
	Behind string
}
