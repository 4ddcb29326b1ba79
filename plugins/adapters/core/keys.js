// A conversation's key is one string for it. It is LangGraph's thread_id, and what the `conversation` option returns.

/** @import { Conversation } from "macp-host" */

const MAX_NAME_BYTES = 256;

/** @param {Conversation} conversation */
export const isSelfNamed = ({ from, channelId }) => !from && !channelId;

/** @param {Conversation} conversation */
export function keyOf(conversation) {
  const { from = "", channelId, name = "" } = conversation;
  if (isSelfNamed(conversation)) return name;
  const [kind, peer] = channelId ? ["channel", channelId] : ["agent", from];
  return name ? `conversation/${kind}/${escape(peer)}/${escape(name)}` : `${kind}/${peer}`;
}

/**
 * Escapes the separator, so that no sender can make up another's key, and the period, which a Store's namespace forbids.
 * @param {string} text
 */
const escape = (text) => encodeURIComponent(text).replaceAll(".", "%2E");

/**
 * Returns the conversation that the agent names with a key. A key that cannot be a name is replaced by its hash.
 * @param {string} key
 * @returns {Promise<Conversation>}
 */
export async function selfNamed(key) {
  const bytes = new TextEncoder().encode(key);
  if (bytes.length <= MAX_NAME_BYTES && /^\P{Cc}+$/u.test(key)) return { name: key.toWellFormed() };
  return { name: new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)).toBase64() };
}

/**
 * Undoes `keyOf` for the default conversation of a sender or a channel.
 * @param {string} key
 * @returns {Promise<Conversation>}
 */
export async function conversationWithKey(key) {
  const [, kind, peer] = /^(agent|channel)\/(.+)$/.exec(key) ?? [];
  if (!kind) return selfNamed(key);
  return kind === "agent" ? { from: peer } : { channelId: peer };
}
