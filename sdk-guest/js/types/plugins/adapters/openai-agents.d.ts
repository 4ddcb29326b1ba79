import type { Agent, AgentInputItem, FunctionTool } from "@openai/agents";
import type { ApprovalRequest, AskOption } from "./core/questions.js";
import type { Options } from "./core/serve.js";
/** @import { Agent, AgentInputItem, FunctionTool, RunState, RunToolApprovalItem } from "@openai/agents" */
/** @import { Dialect } from "./core/history.js" */
/** @import { ApprovalRequest, Asker, AskOption } from "./core/questions.js" */
/** @import { Options } from "./core/serve.js" */
export * from "./core/index.js";
/**
 * Returns the granted operations of the bus and the workspace, or those named, as function tools.
 * @param {string[]} [names]
 * @returns {FunctionTool<unknown, any, string>[]}
 */
export declare function busTools(names?: string[]): FunctionTool<unknown, any, string>[];
/**
 * Has the agent answer the plugin's messages.
 * @param {Agent<any, any>} agent
 * @param {Options<string | AgentInputItem[], any> & AskOption<ApprovalRequest> & { stream?: boolean, maxTurns?: number,
 *   context?: unknown }} [options] `stream`, `maxTurns` and `context` are passed to the SDK's `run`
 */
export declare function serve(agent: Agent<any, any>, options?: Options<string | AgentInputItem[], any> & AskOption<ApprovalRequest> & {
    stream?: boolean;
    maxTurns?: number;
    context?: unknown;
}): void;
