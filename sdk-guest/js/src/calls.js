// The ABI's exports, in terms of the plugin's handlers.

import { Context, HOST_AGENT_ID, Work } from "./context.js";
import { Permanent, Refuse, RetryAfter } from "./errors.js";
import { agent, handlers } from "./handlers.js";
import { link } from "./link.js";
import { Run } from "./runs.js";
import { noticeOf, workOn } from "./tasks.js";

/** @import * as T from "./types.gen.js" */

/**
 * @param {T.StartInput} input
 * @param {() => Promise<unknown>} main evaluates the plugin's own modules
 * @returns {Promise<T.StartOutput>}
 */
export async function handleStart({ agentId, config, granted = [], forHooks = false }, main) {
  Object.assign(agent, { id: agentId, config: config ?? {}, granted, inHook: forHooks });
  await main();
  await handlers.start?.();
  const handled = {
    on_messages: handlers.message ?? handlers.task,
    on_timer: handlers.timer,
    on_run_events: handlers.run,
    on_tool: handlers.tools.size,
    on_hook: handlers.hooks.size,
  };
  if (!handlers.start && !Object.values(handled).some(Boolean)) {
    throw new Error(
      'the plugin has no handler; call onMessage, onRun or serve in its entry point, which is "main" in package.json, or else index.js',
    );
  }
  return { unhandled: Object.entries(handled).flatMap(([name, handler]) => (handler ? [] : [name])) };
}

/**
 * @template R
 * @param {Work} work
 * @param {ConstructorParameters<typeof Context>[1]} origin
 * @param {(c: Context) => R} handler
 */
async function run(work, origin, handler) {
  try {
    return await handler(new Context(work, origin));
  } finally {
    work.end();
  }
}

/** @param {unknown} error */
function failureOf(error) {
  return error instanceof RetryAfter
    ? { retryAfterMs: error.ms }
    : { error: link.summarize(error), permanent: error instanceof Permanent };
}

/** Where a batch is cut short, in characters, to stay under the host's 8 MiB. The rest comes again at no penalty. */
const OUTPUT_SOFT_LIMIT = 1 << 20;

/**
 * @param {T.MessagesInput} input
 * @returns {Promise<T.MessagesOutput>}
 */
export async function handleMessages({ deliveries }) {
  const outcomes = [];
  const earlier = new Map();
  const triedTasks = new Set();
  let size = 0;
  for (const message of deliveries.slice(0, handlers.batch)) {
    if (size >= OUTPUT_SOFT_LIMIT) break;
    const { deliveryId } = message;
    const work = new Work(earlier);
    try {
      await run(work, { message }, (c) => route(c, work, message, triedTasks));
      outcomes.push({ deliveryId, effects: work.effects });
      for (const [key, value] of work.written) earlier.set(key, value);
      size += work.size;
      // Only the commit can tell what the next handler is to read.
      if (work.unsure) break;
    } catch (error) {
      outcomes.push({ deliveryId, ...failureOf(error) });
    }
  }
  return { outcomes };
}

/**
 * @param {Context} c
 * @param {Work} work
 * @param {T.Delivery} message
 * @param {Set<string>} triedTasks a second notice of one would look like an attempt to resume it
 */
function route(c, work, message, triedTasks) {
  const task = noticeOf(message)?.task;
  if (handlers.task && task?.status === "pending") {
    if (triedTasks.has(task.taskId)) return;
    triedTasks.add(task.taskId);
    return workOn(c, work, task.taskId, handlers.task);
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
    await run(work, {}, (c) => handlers.timer?.(c, timer));
    return { effects: work.effects };
  } catch (error) {
    if (!(error instanceof RetryAfter)) throw error;
    return { effects: [{ op: "schedule", input: { ...timer, afterMs: error.ms } }] };
  }
}

/**
 * @param {T.RunCall} call
 * @returns {Promise<T.RunOutput>}
 */
export async function handleRunEvents(call) {
  const work = new Work();
  try {
    await run(work, {}, (c) => handlers.run?.(c, new Run(c, call)));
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
    return { result: (await run(work, { caller }, (c) => handler(c, args))) ?? null, effects: work.effects };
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
  const decision = () => (sending ? { content: event.input.content } : { params: event.params });
  const before = JSON.stringify(decision());
  try {
    await handler(event);
  } catch (error) {
    if (!(error instanceof Refuse)) throw error;
    return { cancel: sending, block: !sending, reason: error.message };
  }
  return JSON.stringify(decision()) === before ? {} : decision();
}
