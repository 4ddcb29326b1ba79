import type { Asker } from "./questions.js";
/**
 * Runs a graph to its end, and returns its result and its state.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} graph
 * @param {() => Promise<{ values: any, tasks: any[] }>} getState
 * @param {{ input: unknown, config: Record<string, any>, asker: Asker }} run
 * @returns {Promise<{ result: Result, values: Record<string, unknown> }>}
 */
export declare function invokeToEnd<Result>(graph: {
    invoke(input: any, config?: any): Promise<Result>;
}, getState: () => Promise<{
    values: any;
    tasks: any[];
}>, { input, config, asker }: {
    input: unknown;
    config: Record<string, any>;
    asker: Asker;
}): Promise<{
    result: Result;
    values: Record<string, unknown>;
}>;
