package abi

// What can be watched.
const (
	WatchTasks  = "tasks"
	WatchMemory = "memory"
	WatchClaims = "claims"
)

// The types of the messages that a watch brings. The content of each is a Notice.
const (
	TypeTasks  = "macp.tasks"
	TypeMemory = "macp.memory"
	TypeClaims = "macp.claims"
)

// WatchInput is the input of watch. A change must pass every filter that is
// given, and a filter of another kind is an error.
type WatchInput struct {
	Kind string `json:"kind" check:"required,enum=tasks|memory|claims"`
	// Replaces the caller's watch of this id. By default it follows from the other fields, so that a repeat changes nothing.
	WatchID string `json:"watchId,omitzero" check:"name"`

	// For tasks: the status after the change.
	Status string `json:"status,omitzero" check:"enum=pending|accepted|in-progress|done|blocked|cancelled"`
	// For tasks.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,max=256"`
	// For tasks: those of whichever profile the watcher has.
	OwnProfile bool `json:"ownProfile,omitzero"`
	// For tasks.
	TaskID string `json:"taskId,omitzero" check:"uuid"`
	// For tasks.
	GoalID string `json:"goalId,omitzero" check:"uuid"`
	// For tasks.
	AssignedAgentID string `json:"assignedAgentId,omitzero" check:"nonblank,max=256"`
	// For tasks: those that the watcher dispatched.
	OwnDispatch bool `json:"ownDispatch,omitzero"`
	// For tasks: when the watch is new or has missed notices, also send a notice for each that matches now, as far as the queue has room.
	Backlog bool `json:"backlog,omitzero"`

	// For memory: a glob of keys, in which `*` stands for any text and `?` for one character.
	Key string `json:"key,omitzero" check:"nonblank,max=256"`
	// For memory. By default all that the watcher can see, in any of its channels.
	Scope string `json:"scope,omitzero" check:"enum=agent|channel|workspace"`
	// For memory: only this channel's. The caller must be a member.
	ChannelID string `json:"channelId,omitzero" check:"max=256"`

	// For claims: those that could match a path in common with one of these paths or globs.
	Files []string `json:"files,omitzero" check:"items=64,max=1024"`

	// Leave out the watcher's own changes.
	OthersOnly bool `json:"othersOnly,omitzero"`
	// The priority of its notices.
	Priority *Priority `json:"priority,omitzero" check:"min=0,max=3,default=1"`
	// How long a notice may stay unacknowledged. The default is 7 days.
	TTLSeconds int64 `json:"ttlSeconds,omitzero" check:"min=1,max=3155760000,default=604800"`
}

// WatchResult is the result of watch.
type WatchResult struct {
	WatchID string `json:"watchId"`
}

// UnwatchInput is the input of unwatch.
type UnwatchInput struct {
	WatchID string `json:"watchId" check:"required,name"`
}

// UnwatchResult is the result of unwatch.
type UnwatchResult struct {
	// Whether there was such a watch.
	Removed bool `json:"removed"`
}

// Notice tells a watcher of one change.
type Notice struct {
	// The watches that it passed. An agent gets one notice, however many there are.
	WatchIDs []string `json:"watchIds"`
	// The operation that made the change, or `watch` for the backlog.
	Op string `json:"op"`
	// Who made it.
	AgentID string `json:"agentId"`
	// The task, after the change.
	Task *Task `json:"task,omitzero"`
	// In place of `task`, for archive_tasks.
	ArchivedTaskIDs []string `json:"archivedTaskIds,omitzero"`
	// The memory's key.
	Slot *MemorySlot `json:"slot,omitzero"`
	// The value that was written, unless the key was deleted.
	Entry *Memory `json:"entry,omitzero"`
	// The claims that were made or, for any `op` but claim_files, released.
	Claims []Claim `json:"claims,omitzero"`
	// A text was cut to 200 characters, or a list to 20 items.
	Shortened bool `json:"shortened,omitzero"`
}
