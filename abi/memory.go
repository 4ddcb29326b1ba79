package abi

// The scopes of a memory.
const (
	// Only the memory's owner sees it.
	ScopeAgent = "agent"
	// The members of one channel see the memory.
	ScopeChannel = "channel"
	// Every agent sees the memory.
	ScopeWorkspace = "workspace"
)

// Memory is one value of a key. A key that holds several values has a conflict.
type Memory struct {
	MemoryID      string   `json:"memoryId"`
	Scope         string   `json:"scope"`
	Key           string   `json:"key"`
	Value         string   `json:"value"`
	OwnerAgentID  *string  `json:"ownerAgentId"`
	ChannelID     *string  `json:"channelId"`
	Tags          []string `json:"tags"`
	Confidence    string   `json:"confidence"`
	Layer         string   `json:"layer"`
	AuthorAgentID string   `json:"authorAgentId"`
	CreatedAt     string   `json:"createdAt"`
	UpdatedAt     string   `json:"updatedAt"`
}

// MemorySlot identifies a key in a scope.
type MemorySlot struct {
	Scope string `json:"scope" check:"required,enum=agent|channel|workspace"`
	Key   string `json:"key" check:"required,nonblank,max=1024"`
	// Required for the scope `channel`. The caller must be a member.
	ChannelID string `json:"channelId,omitzero" check:"max=256"`
}

// MemoryLabels describe a memory.
type MemoryLabels struct {
	Tags       []string `json:"tags,omitzero" check:"items=64,max=256"`
	Confidence string   `json:"confidence,omitzero" check:"enum=stated|inferred|observed,default=stated"`
	Layer      string   `json:"layer,omitzero" check:"enum=constraints|behavior|context,default=context"`
}

// SetMemoryInput is the input of set_memory.
type SetMemoryInput struct {
	MemorySlot
	Value string `json:"value" check:"required,nonblank,max=262144"`
	MemoryLabels
}

// SetMemoryResult is the result of set_memory.
type SetMemoryResult struct {
	Entry Memory `json:"entry"`
	// The number of values that the key now holds: 1 means no conflict.
	Conflicts int64 `json:"conflicts"`
}

// GetMemoryInput is the input of get_memory.
type GetMemoryInput struct {
	Key string `json:"key" check:"required,nonblank,max=1024"`
	// By default the first of `agent`, `channel` and `workspace` that has the key.
	Scope     string `json:"scope,omitzero" check:"enum=agent|channel|workspace"`
	ChannelID string `json:"channelId,omitzero" check:"max=256"`
}

// GetMemoryResult is the result of get_memory.
type GetMemoryResult struct {
	// The scope that was read. Null if no scope was given and no scope has the key.
	ResolvedScope *string `json:"resolvedScope"`
	// Newest first.
	Entries []Memory `json:"entries"`
	// Whether the key holds more than one value.
	Conflicts bool `json:"conflicts"`
	Truncation
}

// MemoryFilter selects among the memories that the caller can see.
type MemoryFilter struct {
	Scope string `json:"scope,omitzero" check:"enum=agent|channel|workspace"`
	// Include this channel's memories. The caller must be a member.
	ChannelID string `json:"channelId,omitzero" check:"max=256"`
	// Only memories that have all of these tags.
	Tags []string `json:"tags,omitzero" check:"items=64,max=256"`
}

// ListMemoriesInput is the input of list_memories.
type ListMemoriesInput struct {
	MemoryFilter
	Limit int `json:"limit,omitzero" check:"min=1,default=50"`
}

// SearchMemoryInput is the input of search_memory.
type SearchMemoryInput struct {
	// A phrase to find in the key or the value, ignoring case.
	Query string `json:"query" check:"present,max=4096"`
	MemoryFilter
	Limit int `json:"limit,omitzero" check:"min=1,default=20"`
}

// MemoriesResult is the result of list_memories and search_memory.
type MemoriesResult struct {
	// Newest first.
	Entries []Memory `json:"entries"`
	Truncation
}

// DeleteMemoryInput is the input of delete_memory.
type DeleteMemoryInput struct {
	MemorySlot
}

// ArchiveResult is the result of delete_memory and archive_tasks.
type ArchiveResult struct {
	ArchivedCount int64 `json:"archivedCount"`
}

// ResolveMemoryInput is the input of resolve_memory.
type ResolveMemoryInput struct {
	MemorySlot
	// The value to keep. It need not be one of the old values.
	ChosenValue string `json:"chosenValue" check:"required,nonblank,max=262144"`
	MemoryLabels
}

// ResolveMemoryResult is the result of resolve_memory.
type ResolveMemoryResult struct {
	Entry         Memory `json:"entry"`
	ArchivedCount int64  `json:"archivedCount"`
}
