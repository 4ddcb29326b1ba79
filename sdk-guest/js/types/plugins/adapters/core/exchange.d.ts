import type { Context, Delivery, Run, Said } from "macp-host";
export type Note = {
    message?: Delivery;
    text: string;
    place?: {
        index: number;
        message: string;
    };
};
export type Occasion = {
    message?: Delivery;
    run?: Run;
    said?: Said;
};
/**
 * The exchange that the running code belongs to. That is an earlier one if a
 * framework left a timer behind, and the latest if it lost the async context.
 */
export declare const currentExchange: () => Exchange | undefined;
/**
 * The message in hand, and the context whose effects commit with its reply. It is for use in a node or a tool.
 * In a run there are `run` and `said`, and no `message`.
 * @returns {{ c: Context } & Occasion}
 */
export declare function current(): {
    c: Context;
} & Occasion;
/** A framework's work on one message. */
export declare class Exchange {
    #private;
    c: Context;
    occasion: Occasion;
    /** @type {Note[]} */
    notes: Note[];
    /**
     * The calls of a model that are in flight.
     * @type {Set<AbortController>}
     */
    calls: Set<AbortController>;
    /**
     * The outcome that each failed request to a model calls for, the latest last. Any success empties it.
     * @type {Map<string, Error>}
     */
    failures: Map<string, Error>;
    /** How often a failed request has been made again. */
    repeats: number;
    signal: AbortSignal;
    /**
     * @param {Context} c
     * @param {Occasion} occasion
     * @param {((message: Delivery) => boolean) | false} steers
     */
    constructor(c: Context, occasion: Occasion, steers: ((message: Delivery) => boolean) | false);
    /**
     * @template R
     * @param {() => Promise<R>} work
     * @returns {Promise<R>}
     */
    run<R>(work: () => Promise<R>): Promise<R>;
    /** @param {Error} reason */
    end(reason: Error): void;
    /**
     * Goes on with the steering of an earlier part of the same run.
     * @param {string[]} steering
     */
    recall(steering: string[]): void;
    /** The urgent mail that a model has seen. */
    get steering(): string[];
    /** Takes the urgent mail that is waiting, and listens for interrupts until the function that it returns is called. */
    listen(): () => void;
}
