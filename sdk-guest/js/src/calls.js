// Implements the ABI's exports by calling the plugin's handlers.

import { Context, HOST_AGENT_ID, Work } from "./context.js";
import { Permanent, Refuse, RetryAfter } from "./errors.js";
import { agent, handlers } from "./handlers.js";
import { link } from "./link.js";
import { Run } from "./runs.js";
import { noticeOf, workOnTask } from "./tasks.js";

/** @import * as T from "./types.gen.js" */

/**
 * Loads the plugin, runs its start handler, and tells the host which exports have no handler.
 * @param {T.StartInput} input
 * @param {() => Promise<unknown>} main evaluates the plugin's own modules
 * @returns {Promise<T.StartOutput>}
 */
export async function handleStart({ agentId, config, granted = [], forHooks = false }, main) {
  Object.assign(agent, { id: agentId, config: config ?? {}, granted, inHook: forHooks });
  await main();
  for (const start of handlers.start) await start();
  const handled = {
    on_messages: handlers.message ?? handlers.task,
    on_timer: handlers.timer || handlers.namedTimers.size > 0,
    on_run_events: handlers.run,
    on_tool: handlers.tools.size,
    on_hook: handlers.hooks.size,
  };
  if (handlers.start.length === 0 && !Object.values(handled).some(Boolean)) {
    throw new Error(
      "the plugin has no handler; call onMessage, onRun or serve in its entry point, " +
        'which is "main" in package.json, or else index.js',
    );
  }
  return {
    unhandled: Object.entries(handled)
      .filter(([, handler]) => !handler)
      .map(([name]) => name),
    concurrent: handlers.concurrent,
    reusable: true,
    manageModels: Boolean(handlers.models),
    steering: handlers.models?.steering,
  };
}

/**
 * Calls a handler with a new context, which takes no more effects once the handler has settled.
 * @template R
 * @param {Work} work
 * @param {ConstructorParameters<typeof Context>[1]} origin
 * @param {(c: Context) => R} handler
 */
async function runHandler(work, origin, handler) {
  const c = new Context(work, origin);
  handlers.context = c;
  try {
    return await handler(c);
  } finally {
    handlers.context = undefined;
    work.end();
  }
}

/**
 * Converts what a handler threw to the outcome that the host expects.
 * @param {unknown} error
 */
function failureOf(error) {
  if (error instanceof RetryAfter) return { retryAfterMs: error.ms };
  return { error: link.summarize(error), permanent: error instanceof Permanent };
}

/**
 * A batch ends early once its effects have this many characters, to stay under the host's limit of 8 MiB.
 * The remaining messages are delivered again, and do not lose an attempt.
 */
const OUTPUT_SOFT_LIMIT = 1 << 20;

/**
 * @param {T.MessagesInput} input
 * @returns {Promise<T.MessagesOutput>}
 */
export async function handleMessages({ deliveries, conversation }) {
  const outcomes = [];
  const earlierWrites = new Map();
  const triedTasks = new Set();
  let size = 0;
  for (const message of deliveries.slice(0, handlers.batch)) {
    if (size >= OUTPUT_SOFT_LIMIT) break;
    const { deliveryId } = message;
    const work = new Work(earlierWrites);
    try {
      await runHandler(work, { message, conversation }, (c) => route(c, work, message, triedTasks));
      outcomes.push({ deliveryId, effects: work.effects, moveTo: work.moveTo });
      for (const [key, value] of work.written) earlierWrites.set(key, value);
      size += work.size;
      if (work.endsBatch) break;
    } catch (error) {
      outcomes.push({ deliveryId, ...failureOf(error) });
    }
  }
  return { outcomes };
}

/**
 * Passes a message to the task handler if it announces a pending task, and otherwise to the message handler.
 * @param {Context} c
 * @param {Work} work
 * @param {T.Delivery} message
 * @param {Set<string>} triedTasks the tasks tried in this batch; a second notice would look like a retry of the task
 */
function route(c, work, message, triedTasks) {
  const task = noticeOf(message)?.task;
  if (handlers.task && task?.status === "pending") {
    if (triedTasks.has(task.taskId)) return;
    triedTasks.add(task.taskId);
    return workOnTask(c, work, task.taskId, handlers.task);
  }
  if (handlers.message) return handlers.message(c, message);
  if (c.caller !== HOST_AGENT_ID) throw new Permanent("this plugin takes no messages");
}

/**
 * @param {T.TimerInput} timer
 * @returns {Promise<T.TimerOutput>}
 */
export async function handleTimer(timer) {
  const work = new Work();
  try {
    await runHandler(work, {}, (c) => (handlers.namedTimers.get(timer.name) ?? handlers.timer)?.(c, timer));
    return { effects: work.effects };
  } catch (error) {
    if (!(error instanceof RetryAfter)) throw error;
    return { retryAfterMs: error.ms };
  }
}

/**
 * @param {T.RunCall} call
 * @returns {Promise<T.RunOutput>}
 */
export async function handleRunEvents(call) {
  const work = new Work();
  try {
    await runHandler(work, {}, (c) => handlers.run?.(c, new Run(c, call)));
    return { effects: work.effects };
  } catch (error) {
    return failureOf(error);
  }
}

/**
 * @param {T.ToolCall} call
 * @returns {Promise<T.ToolOutput>}
 */
export async function handleTool({ name, arguments: args, caller }) {
  const handler = handlers.tools.get(name);
  if (!handler) throw new Error(`onTool was never called for ${JSON.stringify(name)}`);
  const work = new Work();
  try {
    const result = await runHandler(work, { caller }, (c) => handler(c, args));
    return { result: result ?? null, effects: work.effects };
  } catch (error) {
    return { error: link.summarize(error) };
  }
}

/**
 * @param {T.HookInput} input
 * @returns {Promise<T.HookOutput>}
 */
export async function handleHook({ name, event }) {
  const handler = handlers.hooks.get(name);
  if (!handler) throw new Error(`the manifest has the hook ${name}, and no handler was named for it`);
  if (name === "message_sent") {
    await handler(event);
    return {};
  }
  const sending = name === "message_sending";
  const editable = () => (sending ? { content: event.input.content } : { params: event.params });
  const before = JSON.stringify(editable());
  try {
    await handler(event);
  } catch (error) {
    if (!(error instanceof Refuse)) throw error;
    return { cancel: sending, block: !sending, reason: error.message };
  }
  return JSON.stringify(editable()) === before ? {} : editable();
}
