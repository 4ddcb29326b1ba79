import { MemorySaver } from "@langchain/langgraph";
import type { CheckpointTuple } from "@langchain/langgraph";
/**
 * Converts JSON data to checkpoints.
 * @param {unknown} stored
 * @returns {Promise<CheckpointTuple[]>}
 */
export declare const deserialize: (stored: unknown) => Promise<CheckpointTuple[]>;
/** @param {CheckpointTuple[]} tuples */
export declare function serialize(tuples: CheckpointTuple[]): Promise<any>;
export declare class Thread {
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
     * @param {CheckpointTuple[]} tuples
     */
    static open(id: string, tuples: CheckpointTuple[]): Promise<Thread>;
    /** Returns every checkpoint, as a paused run needs to resume. Within a namespace, the latest comes first. */
    all(): Promise<CheckpointTuple[]>;
    /**
     * Returns what the conversation's next run begins with: the latest checkpoint, and that of each subgraph with a
     * memory of its own.
     * @param {Record<string, unknown>} values the graph's state, since a checkpoint may hold a channel only as changes to
     *   older ones
     */
    latest(values: Record<string, unknown>): Promise<CheckpointTuple[]>;
}
/** @param {CheckpointTuple[]} tuples */
export declare const valuesIn: (tuples: CheckpointTuple[]) => Record<string, unknown>;
/**
 * Returns the checkpoints of an ended run, with some of the graph's channels replaced.
 * @param {CheckpointTuple[]} tuples
 * @param {Record<string, unknown>} values
 * @returns {CheckpointTuple[]}
 */
export declare function withValues(tuples: CheckpointTuple[], values: Record<string, unknown>): CheckpointTuple[];
