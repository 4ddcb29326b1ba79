import { Permanent } from "./errors.js";
import { newId } from "./id.js";
import { link } from "./link.js";
import { poll, runState, stateGet, stateList } from "./operations.gen.js";
import { Run } from "./runs.js";

/** @import * as T from "./types.gen.js" */
/** @typedef {Omit<T.SendDirectInput, "destinationAgentId" | "content">} SendOptions */
/** @typedef {Map<string, string | undefined>} Changes a key's new value as JSON, or undefined if it is deleted */

/** The sender of notices, which cannot be answered. */
export const HOST_AGENT_ID = "macp:host";

/** What one handler has done so far. */
export class Work {
  /** @type {T.Effect[]} */
  effects = [];
  /** The size of the effects as JSON. */
  size = 0;
  /** @type {Changes} */
  written = new Map();
  /** There is an optional change to state, which the host may yet skip. */
  unsure = false;
  /** @type {(() => void)[]} */
  cleanUps = [];
  over = false;

  /** @param {Changes} earlier the changes of the handlers before it in the batch, which the host has yet to commit */
  constructor(earlier = new Map()) {
    this.earlier = earlier;
  }

  discard() {
    this.effects = [];
    this.written.clear();
  }

  end() {
    this.over = true;
    for (const cleanUp of this.cleanUps) cleanUp();
  }
}

/**
 * Collects what one handler does. The host commits it all together once the
 * handler has resolved; if it refuses any of it, none of it happens and the
 * handler counts as failed.
 */
export class Context {
  #work;
  #message;

  /**
   * @param {Work} work
   * @param {{ message?: T.Delivery, caller?: string }} origin
   */
  constructor(work, { message, caller }) {
    this.#work = work;
    this.#message = message;
    /** The agent that called the tool or sent the message. It is empty in a timer or a run. */
    this.caller = caller ?? message?.from.agentId ?? "";
  }

  /**
   * Adds any effect. An optional one is skipped if the host refuses it. This handler's own
   * reads see such a change to state. Other handlers see it only once it has committed.
   * @template {keyof T.Effects} Op
   * @param {Op} op
   * @param {T.Effects[Op]} input
   */
  do(op, input, { optional = false } = {}) {
    const work = this.#work;
    if (work.over) throw new Error(`${op} came after its handler had ended, and would be lost; await what leads to it`);
    // A copy, since the caller may go on changing its objects.
    const text = JSON.stringify(input);
    const copy = JSON.parse(text);
    if (op === "state_set" || op === "state_delete") {
      work.written.set(asStored(copy.key), JSON.stringify(copy.value));
      work.unsure ||= optional;
    }
    work.effects.push({ op, input: copy, optional });
    work.size += text.length;
  }

  /**
   * Answers the message in hand, directly to its sender. It needs no grant. To a notice from the host it does nothing.
   * @param {string} content
   * @param {SendOptions} [options]
   */
  reply(content, options) {
    if (!this.#message) throw new Error("a timer, a tool or a run has no message to reply to; use send with replyTo");
    if (typeof content !== "string" || content === "") throw new Permanent("a reply must be a string, and not empty");
    if (this.caller !== HOST_AGENT_ID)
      this.send(this.caller, content, { replyTo: this.#message.messageId, ...options });
  }

  /**
   * Writes to an agent, and returns the id that an answer will have in `replyTo`.
   * @param {string} agentId
   * @param {string} content
   * @param {SendOptions} [options]
   */
  send(agentId, content, options) {
    const messageId = options?.messageId ?? newId();
    this.do("send_direct", { ...options, destinationAgentId: agentId, content, messageId });
    return messageId;
  }

  /**
   * Writes to a channel that the agent is in, and returns the message's id.
   * @param {string} channelId
   * @param {string} content
   * @param {SendOptions} [options]
   */
  broadcast(channelId, content, options) {
    const messageId = options?.messageId ?? newId();
    this.do("send_channel", { ...options, channelId, content, messageId });
    return messageId;
  }

  /**
   * Sets a durable timer, or replaces the one of that name.
   * @param {string} name
   * @param {number} afterMs
   * @param {unknown} [data]
   */
  schedule(name, afterMs, data) {
    this.do("schedule", { name, afterMs: Math.max(Math.ceil(afterMs), 0), data });
  }

  /** @param {string} name */
  unschedule(name) {
    this.do("unschedule", { name });
  }

  /**
   * A seat outside `onRun`, as in a timer that was given `run.bootstrap` as its data.
   * @param {T.Bootstrap} bootstrap
   */
  run(bootstrap) {
    return new Run(this, { bootstrap, events: [], status: runState({ runId: bootstrap.run.runId }).run.status });
  }

  /**
   * Creates a goal, and returns its id.
   * @param {T.CreateGoalInput} input
   */
  createGoal({ goalId = crypto.randomUUID(), ...input }) {
    this.do("create_goal", { ...input, goalId });
    return goalId;
  }

  /**
   * Creates a task, and returns its id.
   * @param {T.DispatchTaskInput} input
   */
  dispatchTask({ taskId = crypto.randomUUID(), ...input }) {
    this.do("dispatch_task", { ...input, taskId });
    return taskId;
  }

  /**
   * A key's value, or undefined. It sees what has been set but not yet committed.
   * @param {string} key
   * @returns {any}
   */
  get(key) {
    const changes = [this.#work.written, this.#work.earlier].find((c) => c.has(asStored(key)));
    return (changes ? JSON.parse(changes.get(asStored(key)) ?? "null") : stateGet({ key }).value) ?? undefined;
  }

  /**
   * @param {string} key
   * @param {unknown} value anything that JSON can hold
   */
  set(key, value) {
    if (value === undefined || value === null) this.delete(key);
    else this.do("state_set", { key, value });
  }

  /** @param {string} key */
  delete(key) {
    this.do("state_delete", { key });
  }

  /**
   * Entries in key order: all of them, unless there is a `limit`. It sees what has been set but not yet committed.
   * @returns {T.StateEntry[]}
   */
  list(prefix = "", { after = "", limit = Infinity } = {}) {
    const pending = new Map([...this.#work.earlier, ...this.#work.written]);
    const entries = [];
    for (let from = after, more = true; more && entries.length < limit;) {
      const page = stateList({ prefix, after: from, limit: Math.min(limit, 1000) });
      entries.push(...page.entries.filter(({ key }) => !pending.has(key)));
      from = page.entries.at(-1)?.key ?? from;
      more = page.more;
    }
    for (const [key, value] of pending) {
      if (value !== undefined && compareKeys(key, after) > 0 && key.startsWith(prefix))
        entries.push({ key, value: JSON.parse(value) });
    }
    return entries.sort((a, b) => compareKeys(a.key, b.key)).slice(0, limit);
  }

  /**
   * The mail of at least that priority that this call has not been given.
   * What the handler does not `ack` is delivered later as usual.
   * @param {T.Priority} minPriority
   */
  pollMail(minPriority) {
    return poll({ minPriority, maxMessages: 100, applyBudgetPruning: false }).deliveries;
  }

  /**
   * Acknowledges polled mail with the outcome, so that it comes again if the handler fails.
   * @param {T.Delivery} message
   */
  ack({ deliveryId }) {
    this.do("ack", { deliveryId });
  }

  /**
   * Polls such mail as it arrives while the handler awaits something, and gives it to `listener`.
   * @param {T.Priority} minPriority
   * @param {(message: T.Delivery) => void} listener
   * @returns {() => void} stops it before the handler's end
   */
  onMail(minPriority, listener) {
    const stop = link.watchMail(minPriority, () => this.pollMail(minPriority).forEach((message) => listener(message)));
    this.#work.cleanUps.push(stop);
    return stop;
  }
}

/**
 * The host orders keys by their UTF-8, where surrogates come last.
 * @param {string} a
 * @param {string} b
 */
function compareKeys(a, b) {
  let i = 0;
  while (i < a.length && a[i] === b[i]) i++;
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

/**
 * The host stores U+FFFD for half a character, and a pending key has to match that.
 * @param {string} key
 */
function asStored(key) {
  return String(key).toWellFormed();
}
