// Package abi defines version 1 of the interface between agents and the host:
// the operations, their inputs and results, the calls into a plugin, the error
// codes and the manifest.
//
// The table in this file is the single source for host functions, HTTP routes,
// the Go API, the guest SDK's stubs, macp.v1.json and the reference page. To
// add an operation, add a row here and a handler in host/internal/ops, then run
// "go generate ./...".
//
// A field's "check" tag holds its limits and its default. The host enforces
// the tag and the generator documents it, so the two cannot drift apart.
package abi

import (
	"reflect"
	"slices"
)

//go:generate go run ../internal/abigen ..

// Version is the ABI version. Within it, operations and optional fields may be
// added, and nothing is removed, renamed or given a new meaning.
const Version = 1

// ImportModule is the Wasm module from which a plugin imports operations.
const ImportModule = "extism:host/user"

// Fixed limits on what crosses the boundary between an agent and the host.
const (
	// MaxPayloadBytes bounds one input, output or reply.
	MaxPayloadBytes = 8 << 20
	// MaxPayloadDepth bounds the nesting of one input or output.
	MaxPayloadDepth = 64
)

// Grant names the permission that an operation needs.
type Grant string

// The grants. Every operation states one, so that none is open by omission.
const (
	GrantNone     Grant = "none"
	GrantChannels Grant = "channels"
	GrantDirect   Grant = "direct"
	GrantHTTP     Grant = "http"
	GrantRead     Grant = "read"
	GrantTools    Grant = "tools"
	GrantRuns     Grant = "runs"

	// An operation that writes needs write access to its part of the workspace.
	GrantAwareness Grant = "workspace.awareness"
	GrantFiles     Grant = "workspace.files"
	GrantMemory    Grant = "workspace.memory"
	GrantProfiles  Grant = "workspace.profiles"
	GrantGoals     Grant = "workspace.goals"
	GrantTasks     Grant = "workspace.tasks"
	GrantVault     Grant = "workspace.vault"
	// GrantWorkspace is read access to whichever parts the call concerns.
	GrantWorkspace Grant = "workspace"
)

// Operation describes one thing that an agent can ask of the host.
type Operation struct {
	// Name has no prefix. It is used in effects, in routes and on the command line.
	Name string
	// Import is the name of the Wasm import.
	Import      string
	Description string
	Input       reflect.Type
	Result      reflect.Type
	Grant       Grant
	// Writes reports whether the operation may change the store.
	Writes bool
	// Effect reports whether a plugin may return the operation as an effect.
	Effect bool
	// PluginOnly reports whether only a plugin may call the operation.
	PluginOnly bool
	// Extension reports whether the operation belongs to the workspace, and not to the bus.
	Extension bool
}

// Operations returns a copy of the operation table, in the order of the reference page.
func Operations() []Operation { return slices.Clone(operations) }

var operations = slices.Concat(busOperations, externalOperations, runOperations, extensions(workspaceOperations))

var busOperations = []Operation{
	op[RegisterInput, RegisterResult]("register", GrantNone, effect,
		"Starts the agent's session, or replaces its settings. "+
			"The agent wakes, leaves its channels and joins the default channel. "+
			"A plugin only wakes and changes its interest tags."),
	op[Empty, DeregisterResult]("deregister", GrantNone, effect,
		"Ends the session and its watches, and leaves all channels. "+
			"A plugin is stopped after the call, until the operator enables it again."),
	op[JoinChannelInput, JoinChannelResult]("join_channel", GrantChannels, effect,
		"Joins a channel, creating it if needed, and lists the other members."),
	op[LeaveChannelInput, LeaveChannelResult]("leave_channel", GrantNone, effect,
		"Leaves a channel. Messages that are already in the agent's queue stay there."),
	op[SendChannelInput, SendResult]("send_channel", GrantChannels, effect,
		"Sends a message to every other member of a channel that the sender has joined."),
	op[SendDirectInput, SendResult]("send_direct", GrantDirect, effect,
		"Sends a message to one agent. A reply to the sender of a received message needs no grant."),
	op[PollInput, PollResult]("poll", GrantNone, write,
		"Returns pending messages by priority, then sequence. A delivery comes back until it is acknowledged or expires."),
	op[AckInput, AckResult]("ack", GrantNone, effect,
		"Marks one of the agent's own deliveries as processed. Repeating it does nothing."),
	op[MessageStatusInput, MessageStatusResult]("message_status", GrantNone, read,
		"Tells the sender of a message what happened to each delivery."),
	op[CancelInput, CancelResult]("cancel", GrantNone, effect,
		"Cancels a message that the caller sent. A queued turn never starts, and a running turn stops. "+
			"The sender gets a reply of type `macp.cancelled`."),

	op[StateGetInput, StateGetResult]("state_get", GrantNone, read,
		"Reads a value from the agent's private, durable state."),
	op[StateSetInput, Empty]("state_set", GrantNone, effect,
		"Stores any JSON value under a key."),
	op[StateDeleteInput, Empty]("state_delete", GrantNone, effect,
		"Removes a key. A missing key is not an error."),
	op[StateListInput, StateListResult]("state_list", GrantNone, read,
		"Lists keys and values in byte order of the key."),

	op[HistoryReadInput, HistoryReadResult]("history_read", GrantNone, read|pluginOnly,
		"Reads the newest part of a conversation's history."),
	op[HistoryAppendInput, Empty]("history_append", GrantNone, effect|pluginOnly,
		"Appends entries to a conversation's history."),
	op[ConversationGetInput, StateGetResult]("conversation_get", GrantNone, read|pluginOnly,
		"Reads a value from the state that is private to a conversation."),
	op[ConversationSetInput, Empty]("conversation_set", GrantNone, effect|pluginOnly,
		"Stores any JSON value under a key of a conversation's state, or removes the key."),

	op[ScheduleInput, Empty]("schedule", GrantNone, effect|pluginOnly,
		"Sets a durable timer, or replaces the timer with that name."),
	op[UnscheduleInput, Empty]("unschedule", GrantNone, effect|pluginOnly,
		"Removes a timer. A missing timer is not an error."),
}

// externalOperations reach outside the bus: to the network, to files and to other plugins' tools.
var externalOperations = []Operation{
	op[HTTPStartInput, HTTPStartResult]("http_start", GrantHTTP, read|pluginOnly,
		"Starts an HTTP request, and does not wait for it. "+
			"The request follows redirects to granted origins, and ends when the call into the plugin ends."),
	op[HTTPRequestInput, HTTPReadResult]("http_read", GrantHTTP, read|pluginOnly,
		"Returns the part of a response that has arrived, without waiting. If the request has failed, it returns that error."),
	op[HTTPRequestInput, Empty]("http_cancel", GrantHTTP, read|pluginOnly,
		"Cancels a request. A request that has already ended is not an error."),
	op[WaitInput, WaitResult]("wait", GrantNone, read|pluginOnly,
		"Waits until a request makes progress, a question is answered, a message of a given priority arrives, or time runs out."),
	op[SteerInput, SteerResult]("steer", GrantNone, read|pluginOnly,
		"Adds an urgent message to the prompts of the turn's model calls, and lists what the host has added so far."),

	op[AskInput, AskResult]("ask", GrantNone, read|pluginOnly,
		"Sends a question as `send_direct` would, once in all the attempts at a turn, and does not wait for the answer."),
	op[AnswerInput, AnswerResult]("answer", GrantNone, read|pluginOnly,
		"Waits for the answer to a question. Meanwhile the host ends the call, and it replays the turn when the answer has come."),
	op[IdempotencyKeyInput, IdempotencyKeyResult]("idempotency_key", GrantNone, read|pluginOnly,
		"Returns a key for a request's `Idempotency-Key` header. It is the same in every attempt at a turn, and differs between turns."),

	op[ListFilesInput, ListFilesResult]("list_files", GrantRead, read|pluginOnly,
		"Lists the files in a granted folder and its subfolders."),
	op[ReadFileInput, ReadFileResult]("read_file", GrantRead, read|pluginOnly,
		"Reads all or part of a file in a granted folder."),

	op[Empty, ListToolsResult]("list_tools", GrantTools, read,
		"Lists the tools of running plugins that the caller may call."),
	op[CallToolInput, CallToolResult]("call_tool", GrantTools, write,
		"Calls a plugin's tool, and waits for its result. Calls that would deadlock are refused."),
}

var runOperations = []Operation{
	op[RunSendInput, RunSendResult]("run_send", GrantRuns, effect,
		"Sends a message to a run in which the caller has a seat. "+
			"If the session refuses it, the error's metadata has `errorCode`."),
	op[RunEventsInput, RunEventsResult]("run_events", GrantRuns, read,
		"Reads the log of a run in which the caller has a seat."),
	op[RunStateInput, RunStateResult]("run_state", GrantRuns, read,
		"Reads the status of a run in which the caller has a seat, and the state of its session."),
}

var workspaceOperations = []Operation{
	op[Empty, ListAgentsResult]("list_agents", GrantAwareness, read,
		"Lists the agents that have an active session, with their counts of pending deliveries and claims."),
	op[GetSessionContextInput, GetSessionContextResult]("get_session_context", GrantAwareness, read,
		"Summarizes the caller's session, its pending messages, all claims and its memories. It changes nothing."),
	op[SleepAgentInput, LifecycleResult]("sleep_agent", GrantAwareness, effect,
		"Labels the caller as sleeping until it registers again. It still receives, sends and works."),
	op[DeactivateAgentInput, LifecycleResult]("deactivate_agent", GrantAwareness, effect,
		"Releases the caller's claims and deregisters it."),
	op[DeleteAgentInput, LifecycleResult]("delete_agent", GrantAwareness, effect,
		"Deactivates the caller and labels it as deleted. Nothing is removed, and the id may register again."),

	op[ClaimFilesInput, ClaimFilesResult]("claim_files", GrantFiles, effect,
		"Tells others that the caller is working on some paths or globs, and reports conflicts. Claiming a path again renews it."),
	op[ReleaseFilesInput, ReleaseFilesResult]("release_files", GrantFiles, effect,
		"Releases the caller's claims on some paths. A path that the caller has not claimed is not an error."),
	op[ListLocksInput, ListLocksResult]("list_locks", GrantFiles, read,
		"Lists the live file claims."),

	op[SetMemoryInput, SetMemoryResult]("set_memory", GrantMemory, effect,
		"Adds a value to a key. A different value that the key already holds is kept; use resolve_memory to replace it."),
	op[GetMemoryInput, GetMemoryResult]("get_memory", GrantMemory, read,
		"Reads the values of a key."),
	op[ListMemoriesInput, MemoriesResult]("list_memories", GrantMemory, read,
		"Lists the memories that the caller can see."),
	op[SearchMemoryInput, MemoriesResult]("search_memory", GrantMemory, read,
		"Finds the memories that contain a phrase."),
	op[DeleteMemoryInput, ArchiveResult]("delete_memory", GrantMemory, effect,
		"Archives all values of a key, whoever wrote them."),
	op[ResolveMemoryInput, ResolveMemoryResult]("resolve_memory", GrantMemory, effect,
		"Replaces all values of a key with a single value."),

	op[RegisterProfileInput, ProfileResult]("register_profile", GrantProfiles, effect,
		"Creates a profile, or replaces it in full."),
	op[GetProfileInput, ProfileResult]("get_profile", GrantProfiles, read,
		"Reads a profile."),
	op[Empty, ProfilesResult]("list_profiles", GrantProfiles, read,
		"Lists the profiles."),
	op[FindProfilesInput, ProfilesResult]("find_profiles", GrantProfiles, read,
		"Lists the profiles that have a skill with a given tag."),

	op[CreateGoalInput, GoalResult]("create_goal", GrantGoals, effect,
		"Creates an active goal."),
	op[UpdateGoalInput, GoalResult]("update_goal", GrantGoals, effect,
		"Changes the title, description or status of any goal."),
	op[ListGoalsInput, ListGoalsResult]("list_goals", GrantGoals, read,
		"Lists goals with their progress."),
	op[GetGoalInput, GetGoalResult]("get_goal", GrantGoals, read,
		"Reads a goal, its ancestors and its children."),
	op[GetGoalCascadeInput, GetGoalCascadeResult]("get_goal_cascade", GrantGoals, read,
		"Reads a whole tree of goals."),

	op[DispatchTaskInput, TaskResult]("dispatch_task", GrantTasks, effect,
		"Creates a pending task, for any agent or for a profile."),
	op[GetTaskInput, GetTaskResult]("get_task", GrantTasks, read,
		"Reads a task and the goals that it serves, archived or not."),
	op[ListTasksInput, ListTasksResult]("list_tasks", GrantTasks, read,
		"Lists tasks that are not archived."),
	op[ClaimTaskInput, TaskResult]("claim_task", GrantTasks, effect,
		"Takes a pending task. If several agents try, exactly one succeeds."),
	op[StartTaskInput, TaskResult]("start_task", GrantTasks, effect,
		"Starts or resumes the caller's task, or takes a pending one and starts it."),
	op[CompleteTaskInput, TaskResult]("complete_task", GrantTasks, effect,
		"Finishes the caller's task with a result."),
	op[BlockTaskInput, TaskResult]("block_task", GrantTasks, effect,
		"Marks the caller's task as blocked."),
	op[CancelTaskInput, TaskResult]("cancel_task", GrantTasks, effect,
		"Cancels a task. Once a task is assigned, only its assignee and its dispatcher may cancel it."),
	op[ArchiveTasksInput, ArchiveResult]("archive_tasks", GrantTasks, effect,
		"Archives finished tasks, so that list_tasks leaves them out."),

	op[RegisterVaultInput, RegisterVaultResult]("register_vault", GrantVault, write,
		"Copies the text files of a folder into the vault, replacing its previous contents."),
	op[ListVaultDocsInput, DocsResult]("list_vault_docs", GrantVault, read,
		"Lists the vault's documents by path."),
	op[SearchVaultInput, DocsResult]("search_vault", GrantVault, read,
		"Ranks the vault's documents by the words of a query."),
	op[GetVaultDocInput, GetVaultDocResult]("get_vault_doc", GrantVault, read,
		"Reads a document from the vault."),
	op[QueryContextInput, QueryContextResult]("query_context", GrantWorkspace, read,
		"Ranks goals, memories, finished tasks and documents by the words of a query. "+
			"It leaves out the kinds that the caller may not read."),

	op[WatchInput, WatchResult]("watch", GrantWorkspace, effect,
		"Sends the caller a message for each change to the selected tasks, memories or claims, until its session ends."),
	op[UnwatchInput, UnwatchResult]("unwatch", GrantNone, effect,
		"Ends a watch. A missing watch is not an error."),
}

// extensions marks ops as workspace operations, whose imports have a prefix of their own.
func extensions(ops []Operation) []Operation {
	for i := range ops {
		ops[i].Extension = true
		ops[i].Import = "macp_ext_" + ops[i].Name
	}
	return ops
}

type traits uint8

const (
	read traits = 1 << iota
	write
	effect // a write that a plugin may also return as an effect
	pluginOnly
)

// op builds one row of the operation table.
func op[In, Out any](name string, grant Grant, t traits, description string) Operation {
	return Operation{
		Name:        name,
		Import:      "macp_" + name,
		Description: description,
		Input:       reflect.TypeFor[In](),
		Result:      reflect.TypeFor[Out](),
		Grant:       grant,
		Writes:      t&(write|effect) != 0,
		Effect:      t&effect != 0,
		PluginOnly:  t&pluginOnly != 0,
	}
}

// Empty is the input or result of an operation that has none.
type Empty struct{}
