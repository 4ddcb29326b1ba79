import { asData } from "./core/prompt.js";
import type { BaseMessage } from "@langchain/core/messages";
import type { Question } from "./core/prompt.js";
import type { SeatOptions } from "./core/seat.js";
import type { Options } from "./core/serve.js";
/** @import { BaseMessage } from "@langchain/core/messages" */
/** @import { Question } from "./core/prompt.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */
export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData };
/**
 * Has the runnable answer the plugin's messages.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} runnable
 * @param {Options<any, Result>} [options] `input` gives what `invoke` takes, and the history is added to that
 */
export declare function serve<Result>(runnable: {
    invoke(input: any, config?: any): Promise<Result>;
}, options?: Options<any, Result>): void;
/**
 * Has the runnable answer in the runs in which the plugin takes part. It has no history there.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} runnable
 * @param {SeatOptions<Result>} [options]
 */
export declare function takeSeat<Result>(runnable: {
    invoke(input: any, config?: any): Promise<Result>;
}, options?: SeatOptions<Result>): void;
export type Kind = {
    input: (question: Question) => any;
    withHistory: (history: BaseMessage[], input: any) => any;
    /**
     * whether it takes a history at all
     */
    takesHistory: boolean;
    /**
     * whether its result has the whole conversation
     */
    returnsHistory?: boolean;
};
