import type * as T from "./types.gen.js";
/** @import * as T from "./types.gen.js" */
/**
 * Loads the plugin, runs its start handler, and tells the host which exports have no handler.
 * @param {T.StartInput} input
 * @param {() => Promise<unknown>} main evaluates the plugin's own modules
 * @returns {Promise<T.StartOutput>}
 */
export declare function handleStart({ agentId, config, granted, forHooks }: T.StartInput, main: () => Promise<unknown>): Promise<T.StartOutput>;
/**
 * @param {T.MessagesInput} input
 * @returns {Promise<T.MessagesOutput>}
 */
export declare function handleMessages({ deliveries, conversation }: T.MessagesInput): Promise<T.MessagesOutput>;
/**
 * @param {T.TimerInput} timer
 * @returns {Promise<T.TimerOutput>}
 */
export declare function handleTimer(timer: T.TimerInput): Promise<T.TimerOutput>;
/**
 * @param {T.RunCall} call
 * @returns {Promise<T.RunOutput>}
 */
export declare function handleRunEvents(call: T.RunCall): Promise<T.RunOutput>;
/**
 * @param {T.ToolCall} call
 * @returns {Promise<T.ToolOutput>}
 */
export declare function handleTool({ name, arguments: args, caller }: T.ToolCall): Promise<T.ToolOutput>;
/**
 * @param {T.HookInput} input
 * @returns {Promise<T.HookOutput>}
 */
export declare function handleHook({ name, event }: T.HookInput): Promise<T.HookOutput>;
