import type { Agent, AgentInputItem, FunctionTool } from "@openai/agents";
import type { Options } from "./core/serve.js";
/** @import { Agent, AgentInputItem, FunctionTool } from "@openai/agents" */
/** @import { Options } from "./core/serve.js" */
export * from "./core/index.js";
/**
 * The granted operations of the bus and the workspace, or those named, as function tools.
 * @param {string[]} [names]
 * @returns {FunctionTool<unknown, any, string>[]}
 */
export declare function busTools(names?: string[]): FunctionTool<unknown, any, string>[];
/**
 * @param {Agent<any, any>} agent
 * @param {Options<string | AgentInputItem[], any> & { stream?: boolean, maxTurns?: number, context?: unknown }}
 *   [options] the last three go to `run`
 */
export declare function serve(agent: Agent<any, any>, options?: Options<string | AgentInputItem[], any> & {
    stream?: boolean;
    maxTurns?: number;
    context?: unknown;
}): void;
