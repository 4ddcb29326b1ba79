import { MacpError } from "./errors.js";
import type * as T from "./types.gen.js";
export type Answerer = (question: T.AskInput) => string | undefined | Promise<string | undefined>;
export type Result = Partial<T.Outcome> & {
    effects: T.Effect[];
    said: import("./runs.js").Said[];
    sent: any[];
    waiting?: boolean;
};
export type Question = {
    turn: Turn;
    /**
     * who was asked
     */
    agentId: string;
    wake?: (value?: unknown) => void;
    result?: T.Delivery | MacpError;
};
/** One handler's work, from its call to its outcome. */
export declare class Turn {
    #private;
    id: string;
    conversation: T.Conversation;
    message: T.Delivery | undefined;
    canAsk: boolean;
    /** The message to which the sender awaits a reply: its first one, or its latest answer. */
    replyTo: string | undefined;
    /**
     * The questions that the test has yet to be shown.
     * @type {object[]}
     */
    asked: object[];
    /** @type {Set<string>} */
    openQuestions: Set<string>;
    unnamedKeys: number;
    result: Promise<Result>;
    /** @param {{ conversation: T.Conversation, message?: T.Delivery, canAsk?: boolean }} origin */
    constructor({ conversation, message, canAsk }: {
        conversation: T.Conversation;
        message?: T.Delivery;
        canAsk?: boolean;
    });
    /**
     * Resolves when the handler has ended, or waits for the test to deliver an answer.
     * @returns {Promise<Result>}
     */
    next(): Promise<Result>;
    /** Gives the handler's parallel work the time to ask its questions too, and then lets `next` resolve. */
    pauseSoon(): void;
    /**
     * Returns a question in the form of the input of send_direct.
     * @param {T.AskInput} input
     * @param {string} messageId
     */
    asSent({ agentId, ...draft }: T.AskInput, messageId: string): {
        content: string;
        contentType?: "text/plain" | "application/json";
        priority?: T.Priority;
        conversation?: string;
        timeoutMs?: number;
        approvalOf?: string;
        replyTo: string | undefined;
        type: string;
        destinationAgentId: string;
        messageId: string;
    } | {
        content: string;
        contentType?: "text/plain" | "application/json";
        priority?: T.Priority;
        conversation?: string;
        timeoutMs?: number;
        approvalOf?: string;
        replyTo?: string | undefined;
        type: string;
        destinationAgentId: string;
        messageId: string;
    };
    /** @param {T.Delivery} answer */
    noteAnswer({ from, messageId }: T.Delivery): void;
    /**
     * Makes a reply to the turn's message a reply to the sender's latest answer, as the host does.
     * @param {T.SendDirectInput} input
     */
    readdress(input: T.SendDirectInput): T.SendDirectInput;
}
/** The turns of one test host. */
export declare class TestTurns {
    #private;
    /** @param {Answerer} [answerer] */
    constructor(answerer?: Answerer);
    get current(): Turn;
    /**
     * Calls `work` as a new turn.
     * @template R
     * @param {ConstructorParameters<typeof Turn>[0]} origin
     * @param {() => R} work
     */
    start<R>(origin: ConstructorParameters<typeof Turn>[0], work: () => R): R;
    /**
     * Runs the turn of a message or a timer until it ends or waits.
     * @param {ConstructorParameters<typeof Turn>[0]} origin
     * @param {() => Promise<Result>} work
     */
    run(origin: ConstructorParameters<typeof Turn>[0], work: () => Promise<Result>): Promise<Result>;
    /**
     * Gives a message to the question that it answers, and resumes that turn. It returns undefined for any other message.
     * @param {T.Delivery} message
     * @returns {Promise<Result> | Result | undefined}
     */
    resume(message: T.Delivery): Promise<Result> | Result | undefined;
    /**
     * Implements `link.whenReady`.
     * @param {string} id
     */
    whenReady(id: string): Promise<void>;
    /** @type {Record<string, (input: any) => unknown>} */
    operations: Record<string, (input: any) => unknown>;
}
/** @returns {Result} */
export declare const emptyResult: () => Result;
/**
 * Fills in the fields that a test has left out of a message.
 * @param {object} message
 */
export declare function newDelivery(message: object): T.Delivery;
