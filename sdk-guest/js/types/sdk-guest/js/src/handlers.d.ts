import type * as T from "./types.gen.js";
import type { Context } from "./context.js";
import type { Run } from "./runs.js";
/** @import * as T from "./types.gen.js" */
/** @import { Context } from "./context.js" */
/** @import { Run } from "./runs.js" */
/**
 * The registered handlers. Every key is present from the start, since ./instances.js redefines each one.
 * @type {{
 *   start?: () => unknown,
 *   message?: (c: Context, message: T.Delivery) => unknown,
 *   batch?: number,
 *   timer?: (c: Context, timer: T.TimerInput) => unknown,
 *   run?: (c: Context, run: Run) => unknown,
 *   task?: (c: Context, task: T.Task) => string | Promise<string>,
 *   tools: Map<string, (c: Context, args: any) => unknown>,
 *   hooks: Map<string, (event: any) => unknown>,
 * }}
 */
export declare const handlers: {
    start?: () => unknown;
    message?: (c: Context, message: T.Delivery) => unknown;
    batch?: number;
    timer?: (c: Context, timer: T.TimerInput) => unknown;
    run?: (c: Context, run: Run) => unknown;
    task?: (c: Context, task: T.Task) => string | Promise<string>;
    tools: Map<string, (c: Context, args: any) => unknown>;
    hooks: Map<string, (event: any) => unknown>;
};
/**
 * The plugin's identity and settings. They are set before the plugin's own modules run, and so is `process.env`.
 * `granted` lists the operations that need a grant and have been granted.
 * @type {{ id: string, config: any, granted: string[], inHook: boolean }}
 */
export declare const agent: {
    id: string;
    config: any;
    granted: string[];
    inHook: boolean;
};
/**
 * Runs `fn` on every new instance. An error on the first instance disables the plugin.
 * @param {typeof handlers.start} fn
 */
export declare function onStart(fn: typeof handlers.start): void;
/**
 * Handles messages. If `fn` throws, the message is tried again later.
 * @param {typeof handlers.message} fn
 * @param {{ batch?: number }} [options] `batch` is the most messages that one call handles, whatever `limits.batch`
 *   allows
 */
export declare function onMessage(fn: typeof handlers.message, options?: {
    batch?: number;
}): void;
/**
 * Handles timers. If `fn` throws, the timer fires again later.
 * @param {typeof handlers.timer} fn
 */
export declare function onTimer(fn: typeof handlers.timer): void;
/**
 * Handles a run's new events, and needs the `runs` grant. Its effects commit together with the plugin's
 * position in that run. If it throws, or the session refuses a message, it is called again later with the same
 * events and any newer ones. After `limits.maxAttempts`, or a `Permanent`, the plugin leaves the run.
 * @param {typeof handlers.run} fn
 */
export declare function onRun(fn: typeof handlers.run): void;
/**
 * Handles each pending task that the manifest's watch reports and that this agent
 * is first to start. The task is completed with the result. A `Permanent` blocks it.
 * @param {typeof handlers.task} fn
 */
export declare function onTask(fn: typeof handlers.task): void;
/**
 * Handles a tool of the manifest. Its effects commit before the caller gets the
 * result. An error goes to the caller, and nothing is retried.
 * @param {string} name
 * @param {(c: Context, args: any) => unknown} fn
 */
export declare function onTool(name: string, fn: (c: Context, args: any) => unknown): void;
/**
 * Handles the message_sending hook. `fn` may change `event.input.content`, or throw `Refuse`.
 * @param {(event: T.SendEvent) => unknown} fn
 */
export declare function onSending(fn: (event: T.SendEvent) => unknown): void;
/**
 * Handles the message_sent hook. `fn` runs after the commit, at most once.
 * @param {(event: T.SendEvent) => unknown} fn
 */
export declare function onSent(fn: (event: T.SendEvent) => unknown): void;
/**
 * Handles the before_tool_call hook. `fn` may change `event.params`, or throw `Refuse`.
 * @param {(event: T.ToolEvent) => unknown} fn
 */
export declare function beforeToolCall(fn: (event: T.ToolEvent) => unknown): void;
