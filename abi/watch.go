package abi

// The kinds of watch.
const (
	WatchTasks  = "tasks"
	WatchMemory = "memory"
	WatchClaims = "claims"
)

// The types of the messages that a watch sends. The content of each is a Notice.
const (
	TypeTasks  = "macp.tasks"
	TypeMemory = "macp.memory"
	TypeClaims = "macp.claims"
)

// WatchInput is the input of watch. A change must match every filter that is given. A filter that belongs to
// another `kind` is an error.
type WatchInput struct {
	Kind string `json:"kind" check:"required,enum=tasks|memory|claims"`
	// Replaces the caller's watch with this id. By default the id is derived from the other fields, so repeating a
	// call changes nothing.
	WatchID string `json:"watchId,omitzero" check:"name"`

	// For tasks: the status after the change.
	Status string `json:"status,omitzero" check:"enum=pending|accepted|in-progress|done|blocked|cancelled"`
	// For tasks: only tasks for this profile.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,max=256"`
	// For tasks: only tasks for the watcher's current profile.
	OwnProfile bool `json:"ownProfile,omitzero"`
	// For tasks: only this task.
	TaskID string `json:"taskId,omitzero" check:"uuid"`
	// For tasks: only tasks of this goal.
	GoalID string `json:"goalId,omitzero" check:"uuid"`
	// For tasks: only tasks assigned to this agent.
	AssignedAgentID string `json:"assignedAgentId,omitzero" check:"nonblank,max=256"`
	// For tasks: only tasks that the watcher dispatched.
	OwnDispatch bool `json:"ownDispatch,omitzero"`
	// For tasks: if the watch is new or has missed notices, also send a notice for each task that already matches,
	// while the queue has room.
	Backlog bool `json:"backlog,omitzero"`

	// For memory: a glob of keys, in which `*` stands for any text and `?` for one character.
	Key string `json:"key,omitzero" check:"nonblank,max=256"`
	// For memory: only this scope. By default every memory that the watcher can see, in any of its channels.
	Scope string `json:"scope,omitzero" check:"enum=agent|channel|workspace"`
	// For memory: only this channel's memories. The caller must be a member.
	ChannelID string `json:"channelId,omitzero" check:"max=256"`

	// For claims: only claims that could match the same path as one of these paths or globs.
	Files []string `json:"files,omitzero" check:"items=64,max=1024"`

	// Leave out the watcher's own changes.
	OthersOnly bool `json:"othersOnly,omitzero"`
	// The priority of the notices.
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
	// The watches that match the change. An agent gets one notice, however many of its watches match.
	WatchIDs []string `json:"watchIds"`
	// The operation that made the change, or `watch` for the backlog.
	Op string `json:"op"`
	// The agent that made the change.
	AgentID string `json:"agentId"`
	// The task, after the change.
	Task *Task `json:"task,omitzero"`
	// Set in place of `task` when `op` is archive_tasks.
	ArchivedTaskIDs []string `json:"archivedTaskIds,omitzero"`
	// The memory's key.
	Slot *MemorySlot `json:"slot,omitzero"`
	// The value that was written, unless the key was deleted.
	Entry *Memory `json:"entry,omitzero"`
	// The claims that were made, if `op` is claim_files, or else the claims that were released.
	Claims []Claim `json:"claims,omitzero"`
	// Whether a text was cut to 200 characters, or a list to 20 items.
	Shortened bool `json:"shortened,omitzero"`
}
