import type { Options } from "./core/serve.js";
export type WorkflowResult = {
    status: string;
    result: unknown;
};
/** @import { Options } from "./core/serve.js" */
/** @typedef {{ status: string, result: unknown }} WorkflowResult */
export * from "./core/index.js";
/**
 * Returns the granted operations of the bus and the workspace, or those named, as an agent's tools.
 * @param {string[]} [names]
 * @returns {any[]}
 */
export declare function busTools(names?: string[]): any[];
/**
 * Has the team answer the plugin's messages.
 * @param {{ start(inputs: Record<string, unknown>): Promise<WorkflowResult>, stop(): Promise<void>, getStore(): any }}
 *   team
 * @param {Options<Record<string, unknown>, WorkflowResult>} [options]
 */
export declare function serve(team: {
    start(inputs: Record<string, unknown>): Promise<WorkflowResult>;
    stop(): Promise<void>;
    getStore(): any;
}, options?: Options<Record<string, unknown>, WorkflowResult>): void;
