import { Asker } from "./questions.js";
import type { Context, Delivery } from "macp-host";
import type { AskOption } from "./questions.js";
export type PausedRun = {
    /**
     * the message that started the run
     */
    origin: Delivery;
    /**
     * the id of the latest message from the sender of `origin`, who awaits a reply to it
     */
    awaited: string;
    /**
     * the key of the run's conversation
     */
    key: string;
    /**
     * the ids of the messages that the conversation had before the run
     */
    known: (string | undefined)[];
    /**
     * the urgent mail that a model has seen during the run
     */
    steering: string[];
    /**
     * the run's checkpoints
     */
    thread: unknown;
    interruptId: string;
    asked: string;
};
/** @import { Context, Delivery } from "macp-host" */
/** @import { AskOption } from "./questions.js" */
/**
 * @typedef {object} PausedRun
 * @property {Delivery} origin the message that started the run
 * @property {string} awaited the id of the latest message from the sender of `origin`, who awaits a reply to it
 * @property {string} key the key of the run's conversation
 * @property {(string | undefined)[]} known the ids of the messages that the conversation had before the run
 * @property {string[]} steering the urgent mail that a model has seen during the run
 * @property {unknown} thread the run's checkpoints
 * @property {string} interruptId
 * @property {string} asked
 */
/**
 * Returns the paused run whose question a message answers, if the message is from the agent that was asked.
 * @param {Context} c
 * @param {Delivery} message
 * @returns {PausedRun | undefined}
 */
export declare function runResumedBy(c: Context, { replyTo, from }: Delivery): PausedRun | undefined;
/**
 * Asks the questions of a resumed run. The turn's message is an answer, so the host does not know who has started the
 * run, and this class keeps track of the message to which that sender awaits a reply.
 */
export declare class Resumption extends Asker {
    #private;
    paused: PausedRun;
    isSenderCaller: boolean;
    awaited: string;
    /**
     * @param {Context} c
     * @param {Delivery} reply
     * @param {PausedRun} paused
     * @param {AskOption<any>["ask"]} whom
     */
    constructor(c: Context, reply: Delivery, paused: PausedRun, whom: AskOption<any>["ask"]);
    /**
     * Takes the run out of the state at once, so that no second reply resumes it while this turn waits.
     * @param {{ interrupts: { id?: string, value?: unknown }[] }[]} tasks the graph's unfinished tasks
     */
    begin(tasks: {
        interrupts: {
            id?: string;
            value?: unknown;
        }[];
    }[]): void;
    /**
     * The node runs again, and the reply goes only to a question in the same words.
     * @override
     * @param {unknown} question
     * @param {string} action
     */
    askSync(question: unknown, action: string): unknown;
    /**
     * @override
     * @param {unknown} question
     * @param {Delivery} answer
     */
    read(question: unknown, answer: Delivery): unknown;
    /**
     * @override
     * @param {string} agentId
     */
    replyTo(agentId: string): string | undefined;
    /**
     * Tells the run's sender of a failure that is not retried. The host tells only the sender of the reply.
     * @param {unknown} failure
     */
    tellOf(failure: unknown): void;
}
