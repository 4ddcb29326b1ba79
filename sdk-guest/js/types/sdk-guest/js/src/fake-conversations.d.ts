import type * as T from "./types.gen.js";
/** @import * as T from "./types.gen.js" */
/** Fake conversations. A history is returned whole, whatever its size. */
export declare class TestConversations {
    #private;
    /** @param {() => T.Conversation} current returns the conversation of the call that is running */
    constructor(current: () => T.Conversation);
    get({ from, channelId, runId, name }?: T.Conversation): {
        history: T.HistoryEntry[];
        state: Map<string, unknown>;
    } | {
        history: never[];
        state: Map<any, any>;
    };
    /** @type {Record<string, (input: any) => unknown>} */
    operations: Record<string, (input: any) => unknown>;
}
/**
 * @param {T.Delivery} message
 * @returns {T.Conversation}
 */
export declare function conversationOf({ channelId, from, conversation: name }: T.Delivery): T.Conversation;
