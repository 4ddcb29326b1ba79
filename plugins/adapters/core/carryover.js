// An earlier release kept histories in the agent's state. This module moves them into their conversations. Any number
// of instances may do so at once.

import { agent, MacpError, onStart, onTimer, ops, RetryAfter } from "macp-host";
import { keyOf } from "./keys.js";

/** @import { Conversation, HistoryEntry } from "macp-host" */

/**
 * Converts what was stored for a conversation to its history, and to values for its state.
 * @typedef {(stored: any) => Promise<{ entries: HistoryEntry[], state?: Record<string, unknown> }>} Convert
 */

// Each of these keys lists the keys under it, and is deleted last.
const HISTORIES = "macp/conversations";
export const QUESTIONS = "macp/questions";

/** One call moves old data for only this long, to stay within limits.cpuMs. */
const BUDGET_MS = 2000;
const TIMER = "macp/carry-over";

export class CarryOver {
  #convert;
  #conversationOf;
  #done = false;

  /**
   * @param {Convert} convert
   * @param {(key: string) => Promise<Conversation>} conversationOf
   */
  constructor(convert, conversationOf) {
    this.#convert = convert;
    this.#conversationOf = conversationOf;
    if (agent.inHook) return;
    onStart(async () => {
      await this.#moveSome();
      if (!this.#done) await write(ops.schedule, { name: TIMER });
    });
    onTimer(
      async () => {
        await this.#moveSome();
        if (!this.#done) throw new RetryAfter(0);
      },
      { name: TIMER },
    );
  }

  /**
   * Moves the history that a turn is about to use.
   * @param {Conversation} conversation
   */
  async before(conversation) {
    if (this.#done) return;
    // The list is searched, since the name of a conversation may be only the hash of its key.
    for (const key of read(HISTORIES) ?? []) {
      if (keyOf(await this.#conversationOf(key)) === keyOf(conversation)) await this.#moveHistory(key);
    }
  }

  async #moveSome() {
    const deadline = performance.now() + BUDGET_MS;
    const keys = read(HISTORIES);
    for (const key of keys ?? []) {
      if (performance.now() > deadline) return;
      await this.#moveHistory(key);
    }
    if (keys) await write(ops.stateDelete, { key: HISTORIES });
    // Paused runs stay where they are, and are found without their list.
    if (read(QUESTIONS)) await write(ops.stateDelete, { key: QUESTIONS });
    this.#done = true;
  }

  /** @param {string} key */
  async #moveHistory(key) {
    const stored = read(`${HISTORIES}/${key}`);
    if (!stored) return;
    const conversation = await this.#conversationOf(key);
    let converted;
    try {
      converted = await this.#convert(stored);
    } catch (error) {
      console.warn(`the state key ${HISTORIES}/${key} is left as it is, since this adapter cannot read it:`, error);
      return;
    }
    for (const [name, value] of Object.entries(converted.state ?? {})) {
      const isNew = ops.conversationGet({ conversation, key: name, peek: true }).value === null;
      if (isNew) await write(ops.conversationSet, { conversation, key: name, value });
    }
    await write(ops.historyAppend, { conversation, entries: converted.entries, ifEmpty: true });
    await write(ops.stateDelete, { key: `${HISTORIES}/${key}` });
  }
}

/**
 * @param {string} key
 * @returns {any}
 */
const read = (key) => ops.stateGet({ key, peek: true }).value;

/**
 * Makes a direct call, and waits while limits.writesPerSecond refuses it.
 * @template Input
 * @param {(input: Input) => unknown} operation
 * @param {Input} input
 */
async function write(operation, input) {
  for (;;) {
    try {
      return operation(input);
    } catch (error) {
      if (!(error instanceof MacpError && error.reasonCode === "MACP_ERR_RATE_LIMITED")) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

/**
 * Restores the bytes in an old history, which JSON had turned into objects with the keys 0, 1, 2 and so on.
 * @param {unknown} stored
 * @returns {any}
 */
export function withBytesRestored(stored) {
  return JSON.parse(JSON.stringify(stored), (key, value) => {
    const wasBytes = ["data", "image"].includes(key) && value?.constructor === Object && typeof value[0] === "number";
    return wasBytes ? Uint8Array.from(Object.values(value)) : value;
  });
}
