// Keeps a framework's list of messages in the host's history of a conversation.

import { ops, Permanent } from "macp-host";
import { fromData, toData } from "./json.js";
import { clip } from "./prompt.js";

/** @import { Context, HistoryEntry } from "macp-host" */

/**
 * How to read and make one framework's messages.
 * @template M
 * @typedef {object} Dialect
 * @property {(role: "user" | "assistant" | "system", text: string) => M} fromText
 * @property {(message: M) => string} roleOf "user", "assistant" or "system" for an ordinary message, "call" for one
 *   that calls tools, "reasoning", or anything else for a tool's result
 * @property {(message: M) => string} textOf
 * @property {(message: M) => boolean} [isCutOff] whether a model stopped in the middle of the message
 * @property {(message: M) => unknown} [toPlain] for a framework whose messages are instances of classes
 * @property {(plain: any) => M} [fromPlain]
 */

/** Bounds the plain text of a tool's entry, which only the operator reads. The entry's data is whole. */
const MAX_TOOL_TEXT_LENGTH = 1 << 10;

/**
 * @param {string} role
 * @returns {role is "user" | "assistant" | "system"}
 */
const isOrdinary = (role) => ["user", "assistant", "system"].includes(role);

/**
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 * @returns {HistoryEntry[]}
 */
export function entriesOf(messages, { roleOf, textOf, toPlain = (message) => message }) {
  return messages.map((message) => {
    const role = roleOf(message);
    const text = textOf(message);
    const data = toData(toPlain(message));
    return isOrdinary(role) ? { role, text, data } : { role: "tool", text: clip(text, MAX_TOOL_TEXT_LENGTH), data };
  });
}

/**
 * The history of the current turn's conversation.
 * @template M
 */
export class History {
  #c;
  #dialect;
  #maxBytes;
  /**
   * The entries that `read` has found stored.
   * @type {HistoryEntry[]}
   */
  #stored = [];
  /**
   * The messages that `read` has returned: those of `#stored`, and then the host's notes about waiting turns.
   * @type {{ id: unknown, fingerprint: string }[]}
   */
  #known = [];

  /**
   * @param {Context} c
   * @param {Dialect<M>} dialect
   * @param {number} maxBytes how much to read; with 0, nothing is read or stored
   */
  constructor(c, dialect, maxBytes) {
    this.#c = c;
    this.#dialect = dialect;
    this.#maxBytes = maxBytes;
  }

  /** Returns the newest messages. The host's notes and abridged entries have only a text. */
  read() {
    const { fromText, fromPlain = (plain) => plain } = this.#dialect;
    const { entries, stored } = this.#readEntries();
    const messages = entries.map(({ role, text = "", data }) =>
      data === undefined ? fromText(isOrdinary(role) ? role : "user", text) : fromPlain(fromData(data)),
    );
    this.#stored = stored;
    this.#known = messages.map((message) => ({ id: this.#idOf(message), fingerprint: this.#fingerprint(message) }));
    return messages;
  }

  #readEntries() {
    if (!this.#maxBytes) return { entries: [], stored: [] };
    const { entries, waitingEntries = 0 } = ops.historyRead({ maxBytes: this.#maxBytes });
    return { entries, stored: entries.slice(0, entries.length - waitingEntries) };
  }

  /** @param {M} message */
  #fingerprint = (message) => `${this.#dialect.roleOf(message)} ${this.#dialect.textOf(message)}`;

  /** @param {M} message */
  #idOf = (message) => Object(message).id ?? this.#fingerprint(message);

  /**
   * Stores the conversation as the framework has left it. If the framework has edited, removed or summarized
   * messages that `read` returned, the history starts over from its version. That would hide the exchanges of turns
   * that ended while this turn waited, so after such an exchange only this turn's own messages are added.
   * @param {M[]} messages
   * @param {string[]} steering
   */
  update(messages, steering) {
    const known = this.#known;
    const intact = known.every(
      ({ fingerprint }, i) => i < messages.length && fingerprint === this.#fingerprint(messages[i]),
    );
    if (intact) return this.append(messages.slice(known.length), steering);
    const restart = JSON.stringify(this.#readEntries().stored) === JSON.stringify(this.#stored);
    this.append(this.#without(messages, restart ? known.slice(this.#stored.length) : known), steering, restart);
  }

  /**
   * Leaves out one message for each known message, since a later message may have the same words.
   * @param {M[]} messages
   * @param {{ id: unknown }[]} known
   */
  #without(messages, known) {
    const ids = known.map(({ id }) => id);
    return messages.filter((message) => {
      const at = ids.indexOf(this.#idOf(message));
      if (at >= 0) ids.splice(at, 1);
      return at < 0;
    });
  }

  /**
   * @param {M[]} messages
   * @param {string[]} steering urgent messages, which go before the answer that they led to
   */
  append(messages, steering = [], restart = false) {
    if (!this.#maxBytes) return;
    const { fromText, roleOf } = this.#dialect;
    let at = messages.length;
    if (at > 0 && roleOf(messages[at - 1]) === "assistant") at--;
    while (at > 0 && roleOf(messages[at - 1]) === "reasoning") at--;
    const all = messages.toSpliced(at, 0, ...steering.map((text) => fromText("user", text)));
    this.#c.appendHistory(entriesOf(all, this.#dialect), { restart });
  }
}

/**
 * Fails a turn that has no answer because its work stopped short. Its sender would otherwise wait for ever.
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 */
export function checkFinished(messages, { roleOf, isCutOff }) {
  const last = messages.at(-1);
  if (last === undefined) return;
  if (roleOf(last) === "call") {
    throw new Permanent("the work ended with no answer, at a tool call that was not run; it may have been cut off");
  }
  if (isCutOff?.(last)) throw new Permanent("the work ended with no answer, since the model was cut off");
}

/**
 * Returns the text in a message's content, which is a string or a list of parts. Other parts are named by their type.
 * @param {unknown} content
 */
export function textIn(content) {
  if (!Array.isArray(content)) return String(content ?? "");
  const spoken = content.filter((part) => !/reasoning|thinking/.test(part.type));
  return spoken.map((part) => part.text ?? `[${part.type}]`).join("");
}
