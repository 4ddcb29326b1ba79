import type { AskOption } from "./core/questions.js";
import type { SeatOptions } from "./core/seat.js";
import type { Options } from "./core/serve.js";
/** @import { Context, Delivery } from "macp-host" */
/** @import { PausedRun } from "./core/paused.js" */
/** @import { Question } from "./core/prompt.js" */
/** @import { AskOption } from "./core/questions.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */
export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData } from "./core/prompt.js";
/**
 * Has the graph answer the plugin's messages.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {Options<any, Result> & AskOption<unknown> & { config?: Record<string, any> }} [options] `config` is added to
 *   that of each run
 */
export declare function serve<Result>(graph: {
    invoke(input: any, config?: any): Promise<Result>;
    checkpointer?: unknown;
}, options?: Options<any, Result> & AskOption<unknown> & {
    config?: Record<string, any>;
}): void;
/**
 * Has the graph answer in the runs in which the plugin takes part. It starts from an empty state each time.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {SeatOptions<Result> & { config?: Record<string, any> }} [options] `config` is added to that of each `invoke`
 */
export declare function takeSeat<Result>(graph: {
    invoke(input: any, config?: any): Promise<Result>;
    checkpointer?: unknown;
}, { config, ...options }?: SeatOptions<Result> & {
    config?: Record<string, any>;
}): void;
