import { Run } from "macp-host";
import type { Said } from "macp-host";
import type { Question } from "./prompt.js";
export type SeatOptions<Result> = {
    /**
     * Which of the others' messages the framework is run for. By
     * default each Proposal of a decision, until the voting begins.
     */
    answers?: (said: Said, run: Run) => boolean;
    /**
     * What the framework is given.
     */
    input?: (said: Said, run: Run) => unknown;
    /**
     * Returns an evaluation or an objection; or
     * nothing, and sends what it likes through `run`.
     */
    output?: (result: Result, said: Said, run: Run) => unknown;
};
/**
 * Registers a run handler that has the framework answer the other participants' messages.
 * @template Result
 * @param {{
 *   input(question: Question, said: Said): unknown,
 *   invoke(input: unknown, signal: AbortSignal, run: Run): Promise<Result>,
 *   output(result: Result): unknown,
 * }} framework
 * @param {SeatOptions<Result>} options
 */
export declare function seat<Result>(framework: {
    input(question: Question, said: Said): unknown;
    invoke(input: unknown, signal: AbortSignal, run: Run): Promise<Result>;
    output(result: Result): unknown;
}, { answers, input, output }: SeatOptions<Result>): void;
