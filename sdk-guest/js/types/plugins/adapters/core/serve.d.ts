import { selfNamed } from "./keys.js";
import { Asker } from "./questions.js";
import type { Context, Delivery } from "macp-host";
import type { Convert } from "./carryover.js";
import type { Dialect } from "./history.js";
import type { AskOption } from "./questions.js";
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
     * Names the conversation that a message belongs to, whoever
     * has sent it. By default that is the one that its sender has named.
     */
    conversation?: (message: Delivery) => string;
    /**
     * How much of a conversation's history the framework gets. With 0, none is kept.
     */
    historyBytes?: number;
    /**
     * Which urgent messages join the work in progress. By
     * default those of the same conversation, and with `true` those of all conversations.
     */
    steering?: boolean | ((message: Delivery) => boolean);
};
/** @import { Context, Conversation, Delivery } from "macp-host" */
/** @import { Convert } from "./carryover.js" */
/** @import { Dialect } from "./history.js" */
/** @import { AskOption } from "./questions.js" */
/**
 * @template Input, Result
 * @typedef {object} Options
 * @property {(message: Delivery) => Input | Promise<Input>} [input] What the framework is given for a message.
 * @property {(result: Result, message: Delivery) => unknown} [output] The reply: a string, a value to send as JSON, or
 *   nothing.
 * @property {(message: Delivery) => boolean} [answers] Whether a message is answered, or only added to the history. By
 *   default every message is answered except a reply whose type is not `question`.
 * @property {(message: Delivery) => string} [conversation] Names the conversation that a message belongs to, whoever
 *   has sent it. By default that is the one that its sender has named.
 * @property {number} [historyBytes] How much of a conversation's history the framework gets. With 0, none is kept.
 * @property {boolean | ((message: Delivery) => boolean)} [steering] Which urgent messages join the work in progress. By
 *   default those of the same conversation, and with `true` those of all conversations.
 */
/** A plugin's conversations, under the options of its `serve`. */
export declare class Conversations {
    #private;
    answers: (message: Delivery) => boolean;
    historyBytes: number;
    withKey: typeof selfNamed;
    /**
     * @param {Options<any, any>} options
     * @param {Convert} convert reads a history that an earlier release has stored
     */
    constructor({ answers, conversation, historyBytes, steering }: Options<any, any>, convert: Convert);
    /**
     * Handles each message in its own conversation.
     * @param {(c: Context, message: Delivery, key: string) => Promise<void>} handler
     * @param {(c: Context, message: Delivery) => string | undefined} [resumedKey] returns the key of the conversation in
     *   which a run that an earlier release has paused waits for the message
     */
    handle(handler: (c: Context, message: Delivery, key: string) => Promise<void>, resumedKey?: (c: Context, message: Delivery) => string | undefined): void;
    /**
     * Runs the framework's work on a message. It returns the result, and the urgent messages that a model has seen.
     * @template R
     * @param {Context} c
     * @param {Delivery} message
     * @param {(signal: AbortSignal) => Promise<R>} work
     * @returns {Promise<[result: R, steering: string[]]>}
     */
    run<R>(c: Context, message: Delivery, work: (signal: AbortSignal) => Promise<R>): Promise<[result: R, steering: string[]]>;
}
/**
 * Serves a framework whose memory is a list of messages.
 * @template M, Input, Result
 * @param {Dialect<M> & {
 *   input(message: Delivery): Input,
 *   run(history: M[], input: Input, turn: { c: Context, message: Delivery, signal: AbortSignal, asker: Asker }):
 *     Promise<{ result: Result, messages: M[] }>,
 *   output(result: Result): unknown,
 *   fromOld?(stored: any): M[],
 * }} framework its `run` returns the whole conversation, including the new answer. `fromOld` reads the messages that an
 *   earlier release has stored.
 * @param {Options<Input, Result> & AskOption<any>} options
 */
export declare function serveChat<M, Input, Result>(framework: Dialect<M> & {
    input(message: Delivery): Input;
    run(history: M[], input: Input, turn: {
        c: Context;
        message: Delivery;
        signal: AbortSignal;
        asker: Asker;
    }): Promise<{
        result: Result;
        messages: M[];
    }>;
    output(result: Result): unknown;
    fromOld?(stored: any): M[];
}, options: Options<Input, Result> & AskOption<any>): void;
