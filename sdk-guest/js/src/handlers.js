// The functions with which a plugin registers its handlers. Any handler may be async.

/** @import * as T from "./types.gen.js" */
/** @import { Context } from "./context.js" */
/** @import { Run } from "./runs.js" */

/**
 * The registered handlers, their options, and the context of the one that is running.
 * Every key is present from the start, since ./instances.js redefines each one.
 * @type {{
 *   start: (() => unknown)[],
 *   message?: (c: Context, message: T.Delivery) => unknown,
 *   batch?: number,
 *   concurrent?: boolean,
 *   models?: { steering?: T.StartOutput["steering"] },
 *   context?: Context,
 *   timer?: (c: Context, timer: T.TimerInput) => unknown,
 *   namedTimers: Map<string, ((c: Context, timer: T.TimerInput) => unknown) | undefined>,
 *   run?: (c: Context, run: Run) => unknown,
 *   task?: (c: Context, task: T.Task) => string | Promise<string>,
 *   tools: Map<string, (c: Context, args: any) => unknown>,
 *   hooks: Map<string, (event: any) => unknown>,
 * }}
 */
export const handlers = {
  start: [],
  message: undefined,
  batch: undefined,
  concurrent: undefined,
  models: undefined,
  context: undefined,
  timer: undefined,
  namedTimers: new Map(),
  run: undefined,
  task: undefined,
  tools: new Map(),
  hooks: new Map(),
};

/**
 * The plugin's identity and settings. They are set before the plugin's own modules run, and so is `process.env`.
 * `granted` lists the operations that need a grant and have been granted.
 * @type {{ id: string, config: any, granted: string[], inHook: boolean }}
 */
export const agent = { id: "", config: {}, granted: [], inHook: false };

/**
 * Runs `fn` on every new instance, after any that was registered before. An error on the first instance disables the
 * plugin.
 * @param {() => unknown} fn
 */
export function onStart(fn) {
  handlers.start = [...handlers.start, fn];
}

/**
 * Handles messages. If `fn` throws, the message is tried again later.
 * @param {typeof handlers.message} fn
 * @param {{ batch?: number, concurrent?: boolean }} [options] `batch` is the most messages that one call handles,
 *   whatever `limits.batch` allows. `concurrent` lets different conversations run at the same time, each on an instance
 *   of its own, so such a plugin must keep nothing in variables from one call to the next.
 */
export function onMessage(fn, options) {
  handlers.message = fn;
  handlers.batch = options?.batch;
  handlers.concurrent = options?.concurrent;
}

/**
 * Has the host retry the plugin's model calls, repair their prompts and add urgent messages to them. If a model call
 * fails and the handler then throws, the host decides whether the handler is tried again.
 * @param {typeof handlers.models} [options] `steering` says which urgent messages join a concurrent plugin's turn
 */
export function manageModels(options) {
  handlers.models = { ...handlers.models, ...options };
}

/** Returns the context of the handler that is running, for code that is not passed one. There is none at the start. */
export const activeContext = () => handlers.context;

/**
 * Handles timers. If `fn` throws, the timer fires again later.
 * @param {typeof handlers.timer} fn
 * @param {{ name?: string }} [options] with `name`, `fn` handles only that timer, and no other handler gets it
 */
export function onTimer(fn, options) {
  if (options?.name) handlers.namedTimers.set(options.name, fn);
  else handlers.timer = fn;
}

/**
 * Handles a run's new events, and needs the `runs` grant. Its effects commit together with the plugin's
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
 * Handles the message_sending hook. `fn` may change `event.input.content`, or throw `Refuse`.
 * @param {(event: T.SendEvent) => unknown} fn
 */
export function onSending(fn) {
  handlers.hooks.set("message_sending", fn);
}

/**
 * Handles the message_sent hook. `fn` runs after the commit, at most once.
 * @param {(event: T.SendEvent) => unknown} fn
 */
export function onSent(fn) {
  handlers.hooks.set("message_sent", fn);
}

/**
 * Handles the before_tool_call hook. `fn` may change `event.params`, or throw `Refuse`.
 * @param {(event: T.ToolEvent) => unknown} fn
 */
export function beforeToolCall(fn) {
  handlers.hooks.set("before_tool_call", fn);
}
