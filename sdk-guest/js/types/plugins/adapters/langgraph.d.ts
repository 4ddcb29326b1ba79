import type { Delivery } from "macp-host";
import type { SeatOptions } from "./core/seat.js";
import type { Options } from "./core/serve.js";
/** @import { Context, Delivery } from "macp-host" */
/** @import { Question } from "./core/prompt.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */
export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData } from "./core/prompt.js";
export type Run = {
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
};
export type PausedRun = Run & {
    thread: unknown;
    interruptId: string;
    asked: string;
    inJSON: boolean;
};
/**
 * Has the graph answer the plugin's messages.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {Options<any, Result> & { ask?: (question: unknown, origin: Delivery) => string, config?: Record<string, any>
 *   }} [options]
 *   `ask` names the agent that answers an interrupt(), by default the sender. `config` is added to that of each run.
 */
export declare function serve<Result>(graph: {
    invoke(input: any, config?: any): Promise<Result>;
    checkpointer?: unknown;
}, options?: Options<any, Result> & {
    ask?: (question: unknown, origin: Delivery) => string;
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
