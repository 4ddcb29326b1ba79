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
     * default every message is answered except a reply whose type is not `question`.
     */
    answers?: (message: Delivery) => boolean;
    /**
     * Names the history that a message belongs to. By default its
     * channel, or else its sender.
     */
    conversation?: (message: Delivery) => string;
    /**
     * How much of each conversation is kept. With 0, nothing is kept.
     */
    historyBytes?: number;
    /**
     * Which urgent mail joins the prompt of work under
     * way. By default all.
     */
    steering?: boolean | ((message: Delivery) => boolean);
};
/**
 * Fills in the defaults of `serve`'s options, and adds the functions that load and save a conversation.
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
    save(c: Context, key: string, history: unknown): void;
};
/**
 * Handles one message in each call, so that each message has the whole of limits.timeoutMs.
 * @param {(c: Context, message: Delivery) => Promise<void>} handler
 */
export declare function onEachMessage(handler: (c: Context, message: Delivery) => Promise<void>): void;
/**
 * Wraps a handler so that a model's Retry-After also delays all its later calls, and a missing key is explained.
 * @template Work
 * @param {string} what names the work in the log
 * @param {(c: Context, work: Work) => Promise<void>} handler
 * @returns {typeof handler}
 */
export declare function withFailureHandling<Work>(what: string, handler: (c: Context, work: Work) => Promise<void>): typeof handler;
/**
 * Converts an answer to a message's content and send options: a string as it is, and anything else as JSON.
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
 * }} framework its `run` returns the whole conversation, including the new answer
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
