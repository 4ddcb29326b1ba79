import type { Context, Delivery } from "macp-host";
export type AskOption<Question> = {
    /**
     * Names the agent that answers a question. By
     * default that is the sender of the message.
     */
    ask?: (question: Question, message: Delivery) => string;
};
export type ApprovalRequest = {
    tool: string;
    arguments: unknown;
    reason?: string;
};
/** @import { Context, Delivery } from "macp-host" */
/**
 * @template Question
 * @typedef {object} AskOption
 * @property {(question: Question, message: Delivery) => string} [ask] Names the agent that answers a question. By
 *   default that is the sender of the message.
 */
/**
 * The question about a tool call that needs approval.
 * @typedef {{ tool: string, arguments: unknown, reason?: string }} ApprovalRequest
 */
/** At up to 3 bytes a character, this stays within the host's limit on `approvalOf`. */
export declare const MAX_ACTION_LENGTH = 300;
/** Asks the questions of one message's work. */
export declare class Asker {
    #private;
    /**
     * @param {Context} c
     * @param {Delivery} origin the message that started the work
     * @param {AskOption<any>["ask"]} whom
     */
    constructor(c: Context, origin: Delivery, whom?: AskOption<any>["ask"]);
    /**
     * Resolves to the answer, while other work goes on.
     * @param {unknown} question
     * @param {string} action what the question is about, in words that a replay repeats
     */
    ask(question: unknown, action: string): Promise<unknown>;
    /**
     * Returns the answer, and no other code runs meanwhile.
     * @param {unknown} question
     * @param {string} action
     */
    askSync(question: unknown, action: string): unknown;
    /**
     * Asks whether a tool may be called. Anything but a clear yes is a no, whose reason is for the model.
     * @param {ApprovalRequest} request
     * @returns {Promise<{ approved: boolean, reason?: string }>}
     */
    approve(request: ApprovalRequest): Promise<{
        approved: boolean;
        reason?: string;
    }>;
    /**
     * Returns the value in an answer, which is parsed if it or its question is JSON.
     * @protected
     * @param {unknown} question
     * @param {Delivery} answer
     * @returns {unknown}
     */
    protected read(question: unknown, answer: Delivery): unknown;
    /**
     * Returns the message to which a question replies. For the sender of the turn's message, the host knows that.
     * @protected
     * @param {string} agentId
     */
    protected replyTo(agentId: string): string | undefined;
}
