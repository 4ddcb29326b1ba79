// Stores conversations in plugin state, and limits their number and size.

/** @import { Context } from "macp-host" */

/** With the default historyBytes, two full stores fit in the default limits.stateMB. */
const MAX_ENTRIES = 200;

/** A part of the plugin's state that drops the least recently written entry when it is full. */
export class BoundedStore {
  #name;

  /** @param {string} name */
  constructor(name) {
    this.#name = `macp/${name}`;
  }

  /**
   * @param {Context} c
   * @param {string} key
   */
  get(c, key) {
    return c.get(`${this.#name}/${key}`);
  }

  /**
   * @param {Context} c
   * @param {string} key
   * @param {unknown} value undefined deletes it
   */
  set(c, key, value) {
    /** @type {string[]} */
    const keys = (c.get(this.#name) ?? []).filter((/** @type {string} */ other) => other !== key);
    if (value !== undefined) keys.push(key);
    if (keys.length > MAX_ENTRIES) c.delete(`${this.#name}/${keys.shift()}`);
    c.set(`${this.#name}/${key}`, value);
    c.set(this.#name, keys);
  }
}

/**
 * How to read one framework's messages. `roleOf` gives "user", "assistant" or
 * "system" for an ordinary message, and anything else for a tool's call or result.
 * @template M
 * @typedef {{ fromUser(text: string): M, roleOf(message: M): string }} Dialect
 */

/** @param {unknown} value */
export const sizeOf = (value) => new TextEncoder().encode(JSON.stringify(value)).length;

/**
 * Returns a leading system message and the newest exchanges that fit. An exchange starts with a user's message. It is
 * kept whole, since an API refuses a tool's result without its call.
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 * @param {number} room in bytes
 */
export function newestThatFit(messages, { roleOf }, room) {
  const isOrdinary = (/** @type {M} */ message) => ["user", "assistant", "system"].includes(roleOf(message));
  const instructions = messages.slice(0, 1).filter((message) => roleOf(message) === "system");
  const large = room / 2;
  /** @type {M[]} */
  const kept = [];
  let end = messages.length;
  for (let start = end - 1; start >= instructions.length; start--) {
    if (start > instructions.length && roleOf(messages[start]) !== "user") continue;
    let exchange = messages.slice(start, end);
    let size = sizeOf(exchange);
    // Drop the tool calls and results of a large exchange, so that it does not push out the whole conversation.
    if (size > large) {
      exchange = exchange.filter(isOrdinary);
      size = sizeOf(exchange);
    }
    room -= size;
    if (room < 0) break;
    kept.unshift(...exchange);
    end = start;
  }
  return [...instructions, ...kept];
}

/**
 * Inserts urgent mail into the history, before the answer that it led to.
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 * @param {string[]} steering
 */
export function withSteering(messages, { fromUser, roleOf }, steering) {
  let at = messages.length;
  if (at > 0 && roleOf(messages[at - 1]) === "assistant") at--;
  while (at > 0 && roleOf(messages[at - 1]) === "reasoning") at--;
  return messages.toSpliced(at, 0, ...steering.map((text) => fromUser(text)));
}
