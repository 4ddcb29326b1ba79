// The conversations of ./testing.js.

/** @import * as T from "./types.gen.js" */

/** Fake conversations. A history is returned whole, whatever its size. */
export class TestConversations {
  /** @type {Map<string, { history: T.HistoryEntry[], state: Map<string, unknown> }>} */
  #all = new Map();
  #current;

  /** @param {() => T.Conversation} current returns the conversation of the call that is running */
  constructor(current) {
    this.#current = current;
  }

  get({ from, channelId, runId, name } = this.#current()) {
    const key = JSON.stringify([from, channelId, runId, name]);
    const conversation = this.#all.get(key) ?? { history: [], state: new Map() };
    this.#all.set(key, conversation);
    return conversation;
  }

  /** @type {Record<string, (input: any) => unknown>} */
  operations = {
    history_read: ({ conversation }) => ({ entries: this.get(conversation).history, more: false }),
    history_append: ({ conversation, entries, restart, ifEmpty }) => {
      const stored = this.get(conversation);
      if (!ifEmpty || stored.history.length === 0) stored.history = [...(restart ? [] : stored.history), ...entries];
    },
    conversation_get: ({ conversation, key }) => ({ value: this.get(conversation).state.get(key) ?? null }),
    conversation_set: ({ conversation, key, value = null }) => {
      const { state } = this.get(conversation);
      if (value === null) state.delete(key);
      else state.set(key, value);
    },
  };
}

/**
 * @param {T.Delivery} message
 * @returns {T.Conversation}
 */
export function conversationOf({ channelId, from, conversation: name }) {
  return channelId ? { channelId, name } : { from: from.agentId, name };
}
