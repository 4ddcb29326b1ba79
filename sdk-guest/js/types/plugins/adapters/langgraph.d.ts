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
    origin: Delivery;
    /**
     * the latest message to it from the sender of `origin`, who awaits the reply to that one
     */
    awaited: string;
    /**
     * its conversation
     */
    key: string;
    /**
     * the ids of the messages that the conversation had before it
     */
    known: (string | undefined)[];
    steering: string[];
};
export type PausedRun = Run & {
    thread: unknown;
    interruptId: string;
    asked: string;
    inJSON: boolean;
};
/**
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
 * Has the graph answer in the runs where the plugin has a seat. It starts from an empty state each time.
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
