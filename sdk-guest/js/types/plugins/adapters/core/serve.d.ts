import "./model.js";
import type { Context, Delivery } from "macp-host";
import type { Dialect } from "./history.js";
export type Options<Input, Result> = {
    /**
     * What the framework is given for a message.
     */
    input?: (message: Delivery) => Input | Promise<Input>;
    /**
     * The reply: a string, a value to send as JSON, or
     * nothing.
     */
    output?: (result: Result, message: Delivery) => unknown;
    /**
     * Whether a message is answered, or only added to the history. By
     * default all but replies are, and a reply of the type `question`.
     */
    answers?: (message: Delivery) => boolean;
    /**
     * Names the history that a message belongs to. By default its
     * channel, or else its sender.
     */
    conversation?: (message: Delivery) => string;
    /**
     * What is kept of each conversation. With 0, nothing is.
     */
    historyBytes?: number;
    /**
     * Which urgent mail joins the prompt of work under
     * way. By default all.
     */
    steering?: boolean | ((message: Delivery) => boolean);
};
/**
 * @template Input, Result
 * @param {Options<Input, Result>} options
 */
export declare function settingsOf<Input, Result>({ answers, conversation, historyBytes, steering, }: Options<Input, Result>): {
    answers: (message: Delivery) => boolean;
    conversation: (message: Delivery) => string;
    historyBytes: number;
    steers: false | ((message: Delivery) => boolean);
    /**
     * @param {Context} c
     * @param {string} key
     */
    load: (c: Context, key: string) => any;
    /**
     * @param {Context} c
     * @param {string} key
     * @param {unknown} history
     */
    save: (c: Context, key: string, history: unknown) => undefined;
};
/**
 * Handles one message in each call, so that each has the whole of limits.timeoutMs.
 * @param {(c: Context, message: Delivery) => Promise<void>} handler
 */
export declare function onEachMessage(handler: (c: Context, message: Delivery) => Promise<void>): void;
/**
 * Has one Retry-After hold all such work, and explains a missing key.
 * @template Work
 * @param {string} what names the work in the log
 * @param {(c: Context, work: Work) => Promise<void>} handler
 * @returns {typeof handler}
 */
export declare function mindingFailures<Work>(what: string, handler: (c: Context, work: Work) => Promise<void>): typeof handler;
/**
 * @param {unknown} value
 * @returns {[content: string, options: { contentType?: "application/json" }]}
 */
export declare function contentOf(value: unknown): [content: string, options: {
    contentType?: "application/json";
}];
/** @param {unknown} value */
export declare const isNothing: (value: unknown) => value is "" | null | undefined;
/**
 * Serves a framework whose memory is a list of messages.
 * @template M, Input, Result
 * @param {Dialect<M> & {
 *   input(message: Delivery): Input,
 *   run(history: M[], input: Input, exchange: { message: Delivery, signal: AbortSignal }): Promise<{ result: Result,
 * messages: M[] }>,
 *   output(result: Result): unknown,
 * }} framework `run` gives the whole conversation as it then stands
 * @param {Options<Input, Result>} options
 */
export declare function serveChat<M, Input, Result>(framework: Dialect<M> & {
    input(message: Delivery): Input;
    run(history: M[], input: Input, exchange: {
        message: Delivery;
        signal: AbortSignal;
    }): Promise<{
        result: Result;
        messages: M[];
    }>;
    output(result: Result): unknown;
}, options: Options<Input, Result>): void;
