import type { Conversation } from "macp-host";
/** @param {Conversation} conversation */
export declare const isSelfNamed: ({ from, channelId }: Conversation) => boolean;
/** @param {Conversation} conversation */
export declare function keyOf(conversation: Conversation): string;
/**
 * Returns the conversation that the agent names with a key. A key that cannot be a name is replaced by its hash.
 * @param {string} key
 * @returns {Promise<Conversation>}
 */
export declare function selfNamed(key: string): Promise<Conversation>;
/**
 * Undoes `keyOf` for the default conversation of a sender or a channel.
 * @param {string} key
 * @returns {Promise<Conversation>}
 */
export declare function conversationWithKey(key: string): Promise<Conversation>;
