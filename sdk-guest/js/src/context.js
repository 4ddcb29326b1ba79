import { Permanent } from "./errors.js";
import { newId } from "./id.js";
import { call, link } from "./link.js";
import { conversationGet, historyRead, poll, runState, stateGet, stateList } from "./operations.gen.js";
import { Run } from "./runs.js";

/** @import * as T from "./types.gen.js" */
/** @typedef {Omit<T.SendDirectInput, "destinationAgentId" | "content">} SendOptions */
/** @typedef {Map<string, string | undefined>} Changes a key's new value as JSON, or undefined if it is deleted */

/** The agent id from which the host sends notices. It takes no replies. */
export const HOST_AGENT_ID = "macp:host";

/** The effects and state changes that one handler has collected so far. */
export class Work {
  /** @type {T.Effect[]} */
  effects = [];
  /** The size of the effects as JSON. */
  size = 0;
  /** @type {Changes} */
  written = new Map();
  /** @type {Changes} */
  conversationWritten = new Map();
  /** Whether the next handler must wait for the commit: to see a conversation's changes, or what became of optional ones. */
  endsBatch = false;
  /** @type {T.Conversation | undefined} */
  moveTo;
  /** @type {(() => void)[]} */
  cleanUps = [];
  ended = false;

  /** @param {Changes} earlierWrites the uncommitted changes of earlier handlers in the same batch */
  constructor(earlierWrites = new Map()) {
    this.earlierWrites = earlierWrites;
  }

  discard() {
    this.effects = [];
    this.written.clear();
    this.conversationWritten.clear();
  }

  end() {
    this.ended = true;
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
   * @param {{ message?: T.Delivery, caller?: string, conversation?: T.Conversation }} origin
   */
  constructor(work, { message, caller, conversation }) {
    this.#work = work;
    this.#message = message;
    /** The agent that called the tool or sent the message. It is empty in a timer or a run. */
    this.caller = caller ?? message?.from.agentId ?? "";
    /** The conversation of the current message, if the plugin is concurrent. */
    this.conversation = conversation;
  }

  /**
   * Adds an effect of any kind. An optional effect is skipped if the host refuses it. This handler's own reads see
   * an optional change to state, and other handlers see it only once it has committed.
   * @template {keyof T.Effects} Op
   * @param {Op} op
   * @param {T.Effects[Op]} input
   */
  do(op, input, { optional = false } = {}) {
    const work = this.#work;
    if (work.ended) {
      throw new Error(`${op} came after its handler had ended, and would be lost; await what leads to it`);
    }
    // Copy the input, since the caller may go on changing its objects.
    const text = JSON.stringify(input);
    const copy = JSON.parse(text);
    if (op === "state_set" || op === "state_delete") {
      work.written.set(asStored(copy.key), JSON.stringify(copy.value));
      work.endsBatch ||= optional;
    }
    if (op === "conversation_set" && !copy.conversation) {
      work.conversationWritten.set(asStored(copy.key), JSON.stringify(copy.value));
    }
    work.endsBatch ||= op === "conversation_set" || op === "history_append";
    work.effects.push({ op, input: copy, optional });
    work.size += text.length;
  }

  /**
   * Replies directly to the sender of the current message, which needs no grant. A reply to the host does nothing.
   * @param {string} content
   * @param {SendOptions} [options]
   */
  reply(content, options) {
    if (!this.#message) throw new Error("a timer, a tool or a run has no message to reply to; use send with replyTo");
    if (typeof content !== "string" || content === "") throw new Permanent("a reply must be a string, and not empty");
    if (this.caller !== HOST_AGENT_ID) {
      this.send(this.caller, content, { replyTo: this.#message.messageId, ...options });
    }
  }

  /**
   * Sends a message to an agent and returns its id, which a reply will have in `replyTo`.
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
   * Sends a question at once, and resolves to the first reply from that agent. The wait may take days: the host ends
   * the call meanwhile, and replays the handler when the answer has come. It rejects with a `MacpError` whose
   * `reasonCode` is MACP_ERR_NO_ANSWER if the agent fails, or if the time runs out.
   * @param {string} agentId
   * @param {string} content
   * @param {Omit<T.AskInput, "agentId" | "content" | "timeoutMs"> & { timeout?: number }} [options] `timeout` is in
   *   milliseconds, and is 30 days by default
   * @returns {Promise<T.Delivery>}
   */
  async ask(agentId, content, { timeout, ...options } = {}) {
    const timeoutMs = timeout === undefined ? undefined : Math.max(Math.ceil(timeout), 1);
    const { requestId } = call("ask", { ...options, agentId, content, timeoutMs });
    await link.whenReady(requestId);
    return call("answer", { requestId }).answer;
  }

  /**
   * Returns a key for a request's `Idempotency-Key` header, which is the same in every attempt at this turn.
   * @param {string} [name] the same name gives the same key; without one, each call gives the turn's next key
   * @returns {string}
   */
  idempotencyKey(name) {
    return call("idempotency_key", { name }).key;
  }

  /**
   * Sends a message to a channel that the agent is in, and returns the message's id.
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
   * Sets a durable timer, or replaces the timer of that name.
   * @param {string} name
   * @param {number} afterMs
   * @param {unknown} [data]
   */
  schedule(name, afterMs, data) {
    this.do("schedule", { name, afterMs: Math.max(Math.ceil(afterMs), 0), data });
  }

  /**
   * Cancels a timer.
   * @param {string} name
   */
  unschedule(name) {
    this.do("unschedule", { name });
  }

  /**
   * Returns a run for use outside `onRun`, such as in a timer that was given `run.bootstrap` as its data.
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
   * Returns a key's value, or undefined. It sees changes that are not yet committed.
   * @param {string} key
   * @param {{ peek?: boolean }} [options] with `peek`, it is no conflict if another conversation changes the key
   * @returns {any}
   */
  get(key, { peek = false } = {}) {
    const stored = asStored(key);
    for (const changes of [this.#work.written, this.#work.earlierWrites]) {
      if (changes.has(stored)) return JSON.parse(changes.get(stored) ?? "null") ?? undefined;
    }
    return stateGet({ key, peek }).value ?? undefined;
  }

  /**
   * Sets a key's value. Null or undefined deletes the key.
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
   * Returns the entries with that prefix in key order, up to `limit`. It sees changes that are not yet committed.
   * @returns {T.StateEntry[]}
   */
  list(prefix = "", { after = "", limit = Infinity } = {}) {
    const pending = new Map([...this.#work.earlierWrites, ...this.#work.written]);
    const entries = [];
    let cursor = after;
    while (entries.length < limit) {
      const page = stateList({ prefix, after: cursor, limit: Math.min(limit, 1000) });
      entries.push(...page.entries.filter(({ key }) => !pending.has(key)));
      if (!page.more) break;
      cursor = page.entries.at(-1)?.key ?? cursor;
    }
    for (const [key, value] of pending) {
      if (value !== undefined && compareKeys(key, after) > 0 && key.startsWith(prefix)) {
        entries.push({ key, value: JSON.parse(value) });
      }
    }
    return entries.sort((a, b) => compareKeys(a.key, b.key)).slice(0, limit);
  }

  /**
   * Returns the newest exchanges of the conversation that fit, oldest first, without what this handler has appended.
   * @param {number} [maxBytes] by default 64 KiB
   */
  history(maxBytes) {
    return historyRead({ maxBytes }).entries;
  }

  /**
   * Adds entries to the conversation's history.
   * @param {T.HistoryEntry[]} entries
   * @param {{ restart?: boolean }} [options] `restart` makes `history` begin with these entries, as after a summary
   */
  appendHistory(entries, options) {
    this.do("history_append", { ...options, entries });
  }

  /**
   * Like `get`, for the state that is private to the conversation.
   * @param {string} key
   * @param {{ peek?: boolean }} [options]
   * @returns {any}
   */
  conversationGet(key, { peek = false } = {}) {
    const { conversationWritten } = this.#work;
    if (!conversationWritten.has(asStored(key))) return conversationGet({ key, peek }).value ?? undefined;
    return JSON.parse(conversationWritten.get(asStored(key)) ?? "null") ?? undefined;
  }

  /**
   * Like `set`, for the state that is private to the conversation.
   * @param {string} key
   * @param {unknown} value
   */
  conversationSet(key, value) {
    this.do("conversation_set", { key, value });
  }

  /**
   * Has a concurrent plugin's message come again in another conversation. The handler's effects are dropped.
   * @param {T.Conversation} conversation a `name` alone is a conversation that the agent names itself
   */
  moveTo(conversation) {
    this.#work.moveTo = conversation;
  }

  /**
   * Returns the waiting messages of at least that priority which this call has not been given yet.
   * A message that the handler does not `ack` is delivered later as usual.
   * @param {T.Priority} minPriority
   */
  pollMail(minPriority) {
    return poll({ minPriority, maxMessages: 100, applyBudgetPruning: false }).deliveries;
  }

  /**
   * Acknowledges a polled message as an effect, so that it is delivered again if the handler fails.
   * @param {T.Delivery} message
   */
  ack({ deliveryId }) {
    this.do("ack", { deliveryId });
  }

  /**
   * Calls `listener` with each message of at least that priority that arrives while the handler awaits something.
   * @param {T.Priority} minPriority
   * @param {(message: T.Delivery) => void} listener
   * @returns {() => void} stops listening before the handler ends
   */
  onMail(minPriority, listener) {
    const stop = link.watchMail(minPriority, () => this.pollMail(minPriority).forEach((message) => listener(message)));
    this.#work.cleanUps.push(stop);
    return stop;
  }
}

/**
 * Compares keys as the host does: by their UTF-8 bytes, which puts surrogate pairs last.
 * @param {string} a
 * @param {string} b
 */
function compareKeys(a, b) {
  let i = 0;
  while (i < a.length && a[i] === b[i]) i++;
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

/**
 * Returns a key as the host will store it, with U+FFFD for each lone surrogate.
 * @param {string} key
 */
function asStored(key) {
  return String(key).toWellFormed();
}
