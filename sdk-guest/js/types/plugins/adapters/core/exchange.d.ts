import type { Context, Delivery, Run, Said } from "macp-host";
export type Note = {
    message?: Delivery;
    text: string;
    place?: {
        index: number;
        message: string;
    };
};
export type Trigger = {
    message?: Delivery;
    run?: Run;
    said?: Said;
};
/**
 * Returns the exchange that the running code belongs to. That is an earlier exchange if a framework left a timer
 * behind, and the latest exchange if the framework lost the async context.
 */
export declare const currentExchange: () => Exchange | undefined;
/**
 * Returns the current message, and the context whose effects commit with its reply. Call it in a node or a tool.
 * In a run there are `run` and `said`, and no `message`.
 * @returns {{ c: Context } & Trigger}
 */
export declare function current(): {
    c: Context;
} & Trigger;
/** A framework's work on one message. */
export declare class Exchange {
    #private;
    c: Context;
    trigger: Trigger;
    /** @type {Note[]} */
    notes: Note[];
    /**
     * The calls of a model that are in flight.
     * @type {Set<AbortController>}
     */
    calls: Set<AbortController>;
    /**
     * The error to throw for each failed request to a model, oldest first. Any success empties the map.
     * @type {Map<string, Error>}
     */
    failures: Map<string, Error>;
    /** How often a failed request has been made again. */
    repeats: number;
    signal: AbortSignal;
    /**
     * @param {Context} c
     * @param {Trigger} trigger
     * @param {((message: Delivery) => boolean) | false} steers
     */
    constructor(c: Context, trigger: Trigger, steers: ((message: Delivery) => boolean) | false);
    /**
     * Runs the framework's work, and then acknowledges the urgent mail that a model has seen.
     * @template R
     * @param {() => Promise<R>} work
     * @returns {Promise<R>}
     */
    run<R>(work: () => Promise<R>): Promise<R>;
    /**
     * Aborts whatever is still running for this exchange.
     * @param {Error} reason
     */
    end(reason: Error): void;
    /**
     * Restores the urgent mail from an earlier part of the same run.
     * @param {string[]} steering
     */
    restoreSteering(steering: string[]): void;
    /** The urgent mail that a model has seen. */
    get steering(): string[];
    /**
     * Collects the urgent mail that is waiting, and listens for interrupts. It returns a function that stops listening.
     */
    listen(): () => void;
}
