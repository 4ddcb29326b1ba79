import type { Conversation, HistoryEntry } from "macp-host";
export type Convert = (stored: any) => Promise<{
    entries: HistoryEntry[];
    state?: Record<string, unknown>;
}>;
export declare const QUESTIONS = "macp/questions";
export declare class CarryOver {
    #private;
    /**
     * @param {Convert} convert
     * @param {(key: string) => Promise<Conversation>} conversationOf
     */
    constructor(convert: Convert, conversationOf: (key: string) => Promise<Conversation>);
    /**
     * Moves the history that a turn is about to use.
     * @param {Conversation} conversation
     */
    before(conversation: Conversation): Promise<void>;
}
/**
 * Restores the bytes in an old history, which JSON had turned into objects with the keys 0, 1, 2 and so on.
 * @param {unknown} stored
 * @returns {any}
 */
export declare function withBytesRestored(stored: unknown): any;
