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
     * @param {CheckpointTuple[]} tuples
     */
    static open(id: string, tuples: CheckpointTuple[]): Promise<Thread>;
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
/**
 * Returns a run's checkpoints, with the values that other turns have stored while it waited, for the channels that the
 * run has not written. All three arguments are serialized.
 * @param {CheckpointTuple[]} own
 * @param {CheckpointTuple[]} before what was stored when the run began
 * @param {CheckpointTuple[]} now what is stored now
 */
export declare function withLaterValues(own: CheckpointTuple[], before?: CheckpointTuple[], now?: CheckpointTuple[]): CheckpointTuple[];
