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
     * @param {string} id
     * @param {unknown} stored
     */
    static open(id: string, stored?: unknown): Promise<Thread>;
    /**
     * The messages that it began with, if it was stored as ended.
     * @returns {BaseMessage[]}
     */
    get messages(): BaseMessage[];
    /** All that a paused run needs to go on. */
    storePaused(): Promise<any>;
    /**
     * What the conversation's next run begins with: the latest checkpoint, and that of each subgraph with a memory of its
     * own.
     * @param {Record<string, unknown>} values the graph's state, since a checkpoint may hold a channel only as changes to
     *   older ones
     * @param {number} historyBytes
     */
    storeEnded({ messages, ...others }: Record<string, unknown>, historyBytes: number): Promise<any>;
}
