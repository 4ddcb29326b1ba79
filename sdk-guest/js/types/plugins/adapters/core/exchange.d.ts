import type { Context, Delivery, Run, Said } from "macp-host";
export type Trigger = {
    message?: Delivery;
    run?: Run;
    said?: Said;
};
export type Exchange = {
    c: Context;
    trigger: Trigger;
    signal: AbortSignal;
};
/**
 * Returns the current message, and the context whose effects commit with its reply. Call it in a node or a tool.
 * In a run there are `run` and `said`, and no `message`.
 * @returns {{ c: Context } & Trigger}
 */
export declare function current(): {
    c: Context;
} & Trigger;
/**
 * Runs a framework's work on one message. The signal aborts whatever is still running when the work ends.
 * @template R
 * @param {Context} c
 * @param {Trigger} trigger
 * @param {(signal: AbortSignal) => Promise<R>} work
 * @returns {Promise<R>}
 */
export declare function runExchange<R>(c: Context, trigger: Trigger, work: (signal: AbortSignal) => Promise<R>): Promise<R>;
/**
 * Until the handler ends, has the host add to its prompts the urgent messages that `steers` accepts.
 * @param {Context} c
 * @param {(message: Delivery) => boolean} steers
 */
export declare function chooseSteering(c: Context, steers: (message: Delivery) => boolean): void;
