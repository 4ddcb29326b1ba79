import { call } from "./link.js";
import type * as T from "./types.gen.js";
/** @import * as T from "./types.gen.js" */
export { call };
/**
 * Starts the agent's session, or replaces its settings. The agent wakes, leaves its channels and joins the default channel. A plugin only wakes and changes its interest tags.
 * @param {T.RegisterInput} [input]
 * @returns {T.RegisterResult}
 */
export declare const register: (input?: T.RegisterInput) => T.RegisterResult;
/**
 * Ends the session and its watches, and leaves all channels. A plugin is stopped after the call, until the operator enables it again.
 * @param {T.Empty} [input]
 * @returns {T.DeregisterResult}
 */
export declare const deregister: (input?: T.Empty) => T.DeregisterResult;
/**
 * Joins a channel, creating it if needed, and lists the other members.
 * @param {T.JoinChannelInput} [input]
 * @returns {T.JoinChannelResult}
 */
export declare const joinChannel: (input?: T.JoinChannelInput) => T.JoinChannelResult;
/**
 * Leaves a channel. Messages that are already in the agent's queue stay there.
 * @param {T.LeaveChannelInput} [input]
 * @returns {T.LeaveChannelResult}
 */
export declare const leaveChannel: (input?: T.LeaveChannelInput) => T.LeaveChannelResult;
/**
 * Sends a message to every other member of a channel that the sender has joined.
 * @param {T.SendChannelInput} input
 * @returns {T.SendResult}
 */
export declare const sendChannel: (input: T.SendChannelInput) => T.SendResult;
/**
 * Sends a message to one agent. A reply to the sender of a received message needs no grant.
 * @param {T.SendDirectInput} input
 * @returns {T.SendResult}
 */
export declare const sendDirect: (input: T.SendDirectInput) => T.SendResult;
/**
 * Returns pending messages by priority, then sequence. A delivery comes back until it is acknowledged or expires.
 * @param {T.PollInput} [input]
 * @returns {T.PollResult}
 */
export declare const poll: (input?: T.PollInput) => T.PollResult;
/**
 * Marks one of the agent's own deliveries as processed. Repeating it does nothing.
 * @param {T.AckInput} input
 * @returns {T.AckResult}
 */
export declare const ack: (input: T.AckInput) => T.AckResult;
/**
 * Tells the sender of a message what happened to each delivery.
 * @param {T.MessageStatusInput} input
 * @returns {T.MessageStatusResult}
 */
export declare const messageStatus: (input: T.MessageStatusInput) => T.MessageStatusResult;
/**
 * Cancels a message that the caller sent. A queued turn never starts, and a running turn stops. The sender gets a reply of type `macp.cancelled`.
 * @param {T.CancelInput} input
 * @returns {T.CancelResult}
 */
export declare const cancel: (input: T.CancelInput) => T.CancelResult;
/**
 * Reads a value from the agent's private, durable state.
 * @param {T.StateGetInput} input
 * @returns {T.StateGetResult}
 */
export declare const stateGet: (input: T.StateGetInput) => T.StateGetResult;
/**
 * Stores any JSON value under a key.
 * @param {T.StateSetInput} input
 * @returns {T.Empty}
 */
export declare const stateSet: (input: T.StateSetInput) => T.Empty;
/**
 * Removes a key. A missing key is not an error.
 * @param {T.StateDeleteInput} input
 * @returns {T.Empty}
 */
export declare const stateDelete: (input: T.StateDeleteInput) => T.Empty;
/**
 * Lists keys and values in byte order of the key.
 * @param {T.StateListInput} [input]
 * @returns {T.StateListResult}
 */
export declare const stateList: (input?: T.StateListInput) => T.StateListResult;
/**
 * Reads the newest part of a conversation's history.
 * @param {T.HistoryReadInput} [input]
 * @returns {T.HistoryReadResult}
 */
export declare const historyRead: (input?: T.HistoryReadInput) => T.HistoryReadResult;
/**
 * Appends entries to a conversation's history.
 * @param {T.HistoryAppendInput} [input]
 * @returns {T.Empty}
 */
export declare const historyAppend: (input?: T.HistoryAppendInput) => T.Empty;
/**
 * Reads a value from the state that is private to a conversation.
 * @param {T.ConversationGetInput} input
 * @returns {T.StateGetResult}
 */
export declare const conversationGet: (input: T.ConversationGetInput) => T.StateGetResult;
/**
 * Stores any JSON value under a key of a conversation's state, or removes the key.
 * @param {T.ConversationSetInput} input
 * @returns {T.Empty}
 */
export declare const conversationSet: (input: T.ConversationSetInput) => T.Empty;
/**
 * Sets a durable timer, or replaces the timer with that name.
 * @param {T.ScheduleInput} input
 * @returns {T.Empty}
 */
export declare const schedule: (input: T.ScheduleInput) => T.Empty;
/**
 * Removes a timer. A missing timer is not an error.
 * @param {T.UnscheduleInput} input
 * @returns {T.Empty}
 */
export declare const unschedule: (input: T.UnscheduleInput) => T.Empty;
/**
 * Starts an HTTP request, and does not wait for it. The request follows redirects to granted origins, and ends when the call into the plugin ends.
 * @param {T.HTTPStartInput} input
 * @returns {T.HTTPStartResult}
 */
export declare const httpStart: (input: T.HTTPStartInput) => T.HTTPStartResult;
/**
 * Returns the part of a response that has arrived, without waiting. If the request has failed, it returns that error.
 * @param {T.HTTPRequestInput} input
 * @returns {T.HTTPReadResult}
 */
export declare const httpRead: (input: T.HTTPRequestInput) => T.HTTPReadResult;
/**
 * Cancels a request. A request that has already ended is not an error.
 * @param {T.HTTPRequestInput} input
 * @returns {T.Empty}
 */
export declare const httpCancel: (input: T.HTTPRequestInput) => T.Empty;
/**
 * Waits until a request makes progress, a question is answered, a message of a given priority arrives, or time runs out.
 * @param {T.WaitInput} [input]
 * @returns {T.WaitResult}
 */
export declare const wait: (input?: T.WaitInput) => T.WaitResult;
/**
 * Adds an urgent message to the prompts of the turn's model calls, and lists what the host has added so far.
 * @param {T.SteerInput} [input]
 * @returns {T.SteerResult}
 */
export declare const steer: (input?: T.SteerInput) => T.SteerResult;
/**
 * Sends a question as `send_direct` would, once in all the attempts at a turn, and does not wait for the answer.
 * @param {T.AskInput} input
 * @returns {T.AskResult}
 */
export declare const ask: (input: T.AskInput) => T.AskResult;
/**
 * Waits for the answer to a question. Meanwhile the host ends the call, and it replays the turn when the answer has come.
 * @param {T.AnswerInput} input
 * @returns {T.AnswerResult}
 */
export declare const answer: (input: T.AnswerInput) => T.AnswerResult;
/**
 * Returns a key for a request's `Idempotency-Key` header. It is the same in every attempt at a turn, and differs between turns.
 * @param {T.IdempotencyKeyInput} [input]
 * @returns {T.IdempotencyKeyResult}
 */
export declare const idempotencyKey: (input?: T.IdempotencyKeyInput) => T.IdempotencyKeyResult;
/**
 * Lists the files in a granted folder and its subfolders.
 * @param {T.ListFilesInput} input
 * @returns {T.ListFilesResult}
 */
export declare const listFiles: (input: T.ListFilesInput) => T.ListFilesResult;
/**
 * Reads all or part of a file in a granted folder.
 * @param {T.ReadFileInput} input
 * @returns {T.ReadFileResult}
 */
export declare const readFile: (input: T.ReadFileInput) => T.ReadFileResult;
/**
 * Lists the tools of running plugins that the caller may call.
 * @param {T.Empty} [input]
 * @returns {T.ListToolsResult}
 */
export declare const listTools: (input?: T.Empty) => T.ListToolsResult;
/**
 * Calls a plugin's tool, and waits for its result. Calls that would deadlock are refused.
 * @param {T.CallToolInput} input
 * @returns {T.CallToolResult}
 */
export declare const callTool: (input: T.CallToolInput) => T.CallToolResult;
/**
 * Sends a message to a run in which the caller has a seat. If the session refuses it, the error's metadata has `errorCode`.
 * @param {T.RunSendInput} input
 * @returns {T.RunSendResult}
 */
export declare const runSend: (input: T.RunSendInput) => T.RunSendResult;
/**
 * Reads the log of a run in which the caller has a seat.
 * @param {T.RunEventsInput} input
 * @returns {T.RunEventsResult}
 */
export declare const runEvents: (input: T.RunEventsInput) => T.RunEventsResult;
/**
 * Reads the status of a run in which the caller has a seat, and the state of its session.
 * @param {T.RunStateInput} input
 * @returns {T.RunStateResult}
 */
export declare const runState: (input: T.RunStateInput) => T.RunStateResult;
/**
 * Lists the agents that have an active session, with their counts of pending deliveries and claims.
 * @param {T.Empty} [input]
 * @returns {T.ListAgentsResult}
 */
export declare const listAgents: (input?: T.Empty) => T.ListAgentsResult;
/**
 * Summarizes the caller's session, its pending messages, all claims and its memories. It changes nothing.
 * @param {T.GetSessionContextInput} [input]
 * @returns {T.GetSessionContextResult}
 */
export declare const getSessionContext: (input?: T.GetSessionContextInput) => T.GetSessionContextResult;
/**
 * Labels the caller as sleeping until it registers again. It still receives, sends and works.
 * @param {T.SleepAgentInput} [input]
 * @returns {T.LifecycleResult}
 */
export declare const sleepAgent: (input?: T.SleepAgentInput) => T.LifecycleResult;
/**
 * Releases the caller's claims and deregisters it.
 * @param {T.DeactivateAgentInput} [input]
 * @returns {T.LifecycleResult}
 */
export declare const deactivateAgent: (input?: T.DeactivateAgentInput) => T.LifecycleResult;
/**
 * Deactivates the caller and labels it as deleted. Nothing is removed, and the id may register again.
 * @param {T.DeleteAgentInput} [input]
 * @returns {T.LifecycleResult}
 */
export declare const deleteAgent: (input?: T.DeleteAgentInput) => T.LifecycleResult;
/**
 * Tells others that the caller is working on some paths or globs, and reports conflicts. Claiming a path again renews it.
 * @param {T.ClaimFilesInput} input
 * @returns {T.ClaimFilesResult}
 */
export declare const claimFiles: (input: T.ClaimFilesInput) => T.ClaimFilesResult;
/**
 * Releases the caller's claims on some paths. A path that the caller has not claimed is not an error.
 * @param {T.ReleaseFilesInput} input
 * @returns {T.ReleaseFilesResult}
 */
export declare const releaseFiles: (input: T.ReleaseFilesInput) => T.ReleaseFilesResult;
/**
 * Lists the live file claims.
 * @param {T.ListLocksInput} [input]
 * @returns {T.ListLocksResult}
 */
export declare const listLocks: (input?: T.ListLocksInput) => T.ListLocksResult;
/**
 * Adds a value to a key. A different value that the key already holds is kept; use resolve_memory to replace it.
 * @param {T.SetMemoryInput} input
 * @returns {T.SetMemoryResult}
 */
export declare const setMemory: (input: T.SetMemoryInput) => T.SetMemoryResult;
/**
 * Reads the values of a key.
 * @param {T.GetMemoryInput} input
 * @returns {T.GetMemoryResult}
 */
export declare const getMemory: (input: T.GetMemoryInput) => T.GetMemoryResult;
/**
 * Lists the memories that the caller can see.
 * @param {T.ListMemoriesInput} [input]
 * @returns {T.MemoriesResult}
 */
export declare const listMemories: (input?: T.ListMemoriesInput) => T.MemoriesResult;
/**
 * Finds the memories that contain a phrase.
 * @param {T.SearchMemoryInput} input
 * @returns {T.MemoriesResult}
 */
export declare const searchMemory: (input: T.SearchMemoryInput) => T.MemoriesResult;
/**
 * Archives all values of a key, whoever wrote them.
 * @param {T.DeleteMemoryInput} input
 * @returns {T.ArchiveResult}
 */
export declare const deleteMemory: (input: T.DeleteMemoryInput) => T.ArchiveResult;
/**
 * Replaces all values of a key with a single value.
 * @param {T.ResolveMemoryInput} input
 * @returns {T.ResolveMemoryResult}
 */
export declare const resolveMemory: (input: T.ResolveMemoryInput) => T.ResolveMemoryResult;
/**
 * Creates a profile, or replaces it in full.
 * @param {T.RegisterProfileInput} input
 * @returns {T.ProfileResult}
 */
export declare const registerProfile: (input: T.RegisterProfileInput) => T.ProfileResult;
/**
 * Reads a profile.
 * @param {T.GetProfileInput} input
 * @returns {T.ProfileResult}
 */
export declare const getProfile: (input: T.GetProfileInput) => T.ProfileResult;
/**
 * Lists the profiles.
 * @param {T.Empty} [input]
 * @returns {T.ProfilesResult}
 */
export declare const listProfiles: (input?: T.Empty) => T.ProfilesResult;
/**
 * Lists the profiles that have a skill with a given tag.
 * @param {T.FindProfilesInput} input
 * @returns {T.ProfilesResult}
 */
export declare const findProfiles: (input: T.FindProfilesInput) => T.ProfilesResult;
/**
 * Creates an active goal.
 * @param {T.CreateGoalInput} input
 * @returns {T.GoalResult}
 */
export declare const createGoal: (input: T.CreateGoalInput) => T.GoalResult;
/**
 * Changes the title, description or status of any goal.
 * @param {T.UpdateGoalInput} input
 * @returns {T.GoalResult}
 */
export declare const updateGoal: (input: T.UpdateGoalInput) => T.GoalResult;
/**
 * Lists goals with their progress.
 * @param {T.ListGoalsInput} [input]
 * @returns {T.ListGoalsResult}
 */
export declare const listGoals: (input?: T.ListGoalsInput) => T.ListGoalsResult;
/**
 * Reads a goal, its ancestors and its children.
 * @param {T.GetGoalInput} input
 * @returns {T.GetGoalResult}
 */
export declare const getGoal: (input: T.GetGoalInput) => T.GetGoalResult;
/**
 * Reads a whole tree of goals.
 * @param {T.GetGoalCascadeInput} [input]
 * @returns {T.GetGoalCascadeResult}
 */
export declare const getGoalCascade: (input?: T.GetGoalCascadeInput) => T.GetGoalCascadeResult;
/**
 * Creates a pending task, for any agent or for a profile.
 * @param {T.DispatchTaskInput} input
 * @returns {T.TaskResult}
 */
export declare const dispatchTask: (input: T.DispatchTaskInput) => T.TaskResult;
/**
 * Reads a task and the goals that it serves, archived or not.
 * @param {T.GetTaskInput} input
 * @returns {T.GetTaskResult}
 */
export declare const getTask: (input: T.GetTaskInput) => T.GetTaskResult;
/**
 * Lists tasks that are not archived.
 * @param {T.ListTasksInput} [input]
 * @returns {T.ListTasksResult}
 */
export declare const listTasks: (input?: T.ListTasksInput) => T.ListTasksResult;
/**
 * Takes a pending task. If several agents try, exactly one succeeds.
 * @param {T.ClaimTaskInput} input
 * @returns {T.TaskResult}
 */
export declare const claimTask: (input: T.ClaimTaskInput) => T.TaskResult;
/**
 * Starts or resumes the caller's task, or takes a pending one and starts it.
 * @param {T.StartTaskInput} input
 * @returns {T.TaskResult}
 */
export declare const startTask: (input: T.StartTaskInput) => T.TaskResult;
/**
 * Finishes the caller's task with a result.
 * @param {T.CompleteTaskInput} input
 * @returns {T.TaskResult}
 */
export declare const completeTask: (input: T.CompleteTaskInput) => T.TaskResult;
/**
 * Marks the caller's task as blocked.
 * @param {T.BlockTaskInput} input
 * @returns {T.TaskResult}
 */
export declare const blockTask: (input: T.BlockTaskInput) => T.TaskResult;
/**
 * Cancels a task. Once a task is assigned, only its assignee and its dispatcher may cancel it.
 * @param {T.CancelTaskInput} input
 * @returns {T.TaskResult}
 */
export declare const cancelTask: (input: T.CancelTaskInput) => T.TaskResult;
/**
 * Archives finished tasks, so that list_tasks leaves them out.
 * @param {T.ArchiveTasksInput} [input]
 * @returns {T.ArchiveResult}
 */
export declare const archiveTasks: (input?: T.ArchiveTasksInput) => T.ArchiveResult;
/**
 * Copies the text files of a folder into the vault, replacing its previous contents.
 * @param {T.RegisterVaultInput} input
 * @returns {T.RegisterVaultResult}
 */
export declare const registerVault: (input: T.RegisterVaultInput) => T.RegisterVaultResult;
/**
 * Lists the vault's documents by path.
 * @param {T.ListVaultDocsInput} [input]
 * @returns {T.DocsResult}
 */
export declare const listVaultDocs: (input?: T.ListVaultDocsInput) => T.DocsResult;
/**
 * Ranks the vault's documents by the words of a query.
 * @param {T.SearchVaultInput} input
 * @returns {T.DocsResult}
 */
export declare const searchVault: (input: T.SearchVaultInput) => T.DocsResult;
/**
 * Reads a document from the vault.
 * @param {T.GetVaultDocInput} input
 * @returns {T.GetVaultDocResult}
 */
export declare const getVaultDoc: (input: T.GetVaultDocInput) => T.GetVaultDocResult;
/**
 * Ranks goals, memories, finished tasks and documents by the words of a query. It leaves out the kinds that the caller may not read.
 * @param {T.QueryContextInput} input
 * @returns {T.QueryContextResult}
 */
export declare const queryContext: (input: T.QueryContextInput) => T.QueryContextResult;
/**
 * Sends the caller a message for each change to the selected tasks, memories or claims, until its session ends.
 * @param {T.WatchInput} input
 * @returns {T.WatchResult}
 */
export declare const watch: (input: T.WatchInput) => T.WatchResult;
/**
 * Ends a watch. A missing watch is not an error.
 * @param {T.UnwatchInput} input
 * @returns {T.UnwatchResult}
 */
export declare const unwatch: (input: T.UnwatchInput) => T.UnwatchResult;
