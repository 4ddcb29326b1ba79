// Where a plugin names its handlers. Each may be async.

/** @import * as T from "./types.gen.js" */
/** @import { Context } from "./context.js" */
/** @import { Run } from "./runs.js" */

/**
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
export const handlers = {
  start: undefined,
  message: undefined,
  batch: undefined,
  timer: undefined,
  run: undefined,
  task: undefined,
  tools: new Map(),
  hooks: new Map(),
};

/**
 * Who the plugin is. It is set before the plugin's own modules run, and so is `process.env`.
 * `granted` names the operations that need a grant and have it.
 * @type {{ id: string, config: any, granted: string[], inHook: boolean }}
 */
export const agent = { id: "", config: {}, granted: [], inHook: false };

/**
 * Runs on every new instance. An error on the first disables the plugin.
 * @param {typeof handlers.start} fn
 */
export function onStart(fn) {
  handlers.start = fn;
}

/**
 * Handles mail. If it throws, the message is tried again later.
 * @param {typeof handlers.message} fn
 * @param {{ batch?: number }} [options] `batch` is the most that one call handles, whatever `limits.batch` allows
 */
export function onMessage(fn, options) {
  handlers.message = fn;
  handlers.batch = options?.batch;
}

/**
 * Handles timers. If it throws, the timer fires again later.
 * @param {typeof handlers.timer} fn
 */
export function onTimer(fn) {
  handlers.timer = fn;
}

/**
 * Handles what is new in one run, and needs the `runs` grant. Its effects commit together with the plugin's
 * position in that run. If it throws, or the session refuses a message, it is called again later with the same
 * events and any newer ones. After `limits.maxAttempts`, or a `Permanent`, the plugin leaves the run.
 * @param {typeof handlers.run} fn
 */
export function onRun(fn) {
  handlers.run = fn;
}

/**
 * Handles each pending task that the manifest's watch reports and that this agent
 * is first to start. The task is completed with the result. A `Permanent` blocks it.
 * @param {typeof handlers.task} fn
 */
export function onTask(fn) {
  handlers.task = fn;
}

/**
 * Handles a tool of the manifest. Its effects commit before the caller gets the
 * result. An error goes to the caller, and nothing is retried.
 * @param {string} name
 * @param {(c: Context, args: any) => unknown} fn
 */
export function onTool(name, fn) {
  handlers.tools.set(name, fn);
}

/**
 * The hook message_sending. It may change `event.input.content`, or throw `Refuse`.
 * @param {(event: T.SendEvent) => unknown} fn
 */
export function onSending(fn) {
  handlers.hooks.set("message_sending", fn);
}

/**
 * The hook message_sent. It runs after the commit, at most once.
 * @param {(event: T.SendEvent) => unknown} fn
 */
export function onSent(fn) {
  handlers.hooks.set("message_sent", fn);
}

/**
 * The hook before_tool_call. It may change `event.params`, or throw `Refuse`.
 * @param {(event: T.ToolEvent) => unknown} fn
 */
export function beforeToolCall(fn) {
  handlers.hooks.set("before_tool_call", fn);
}
