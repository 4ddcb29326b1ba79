import { MemorySaver } from "@langchain/langgraph";
import type { BaseMessage } from "@langchain/core/messages";
export declare const dialect: {
    fromUser: (/** @type {string} */ content: string) => BaseMessage;
    roleOf: (/** @type {any} */ message: any) => any;
};
export declare class Thread {
    #private;
    config: {
        configurable: {
            thread_id: string;
        };
    };
    saver: MemorySaver;
    /** @param {string} id */
    constructor(id: string);
    /**
     * Restores a thread from what `serializePaused` or `serializeEnded` returned.
     * @param {string} id
     * @param {unknown} stored
     */
    static open(id: string, stored?: unknown): Promise<Thread>;
    /**
     * The messages that the thread was opened with, if it was stored as ended.
     * @returns {BaseMessage[]}
     */
    get messages(): BaseMessage[];
    /** Returns every checkpoint as JSON data, which a paused run needs to resume. */
    serializePaused(): Promise<any>;
    /**
     * Returns what the conversation's next run begins with: the latest checkpoint, and that of each subgraph with a
     * memory of its own.
     * @param {Record<string, unknown>} values the graph's state, since a checkpoint may hold a channel only as changes to
     *   older ones
     * @param {number} historyBytes
     */
    serializeEnded({ messages, ...others }: Record<string, unknown>, historyBytes: number): Promise<any>;
}
