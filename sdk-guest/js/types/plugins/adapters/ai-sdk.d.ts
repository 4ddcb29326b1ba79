import type { Agent, ModelMessage, ToolSet } from "ai";
import type { ApprovalRequest, AskOption } from "./core/questions.js";
import type { Options } from "./core/serve.js";
/** @import { Agent, ModelMessage, ToolApprovalResponse, ToolSet } from "ai" */
/** @import { Dialect } from "./core/history.js" */
/** @import { ApprovalRequest, Asker, AskOption } from "./core/questions.js" */
/** @import { Options } from "./core/serve.js" */
export * from "./core/index.js";
/**
 * Returns the granted operations of the bus and the workspace, or those named, as a set of tools.
 * @param {string[]} [names]
 * @returns {ToolSet}
 */
export declare function busTools(names?: string[]): ToolSet;
/**
 * Has the agent answer the plugin's messages.
 * @param {Agent<any, any, any, any>} agent
 * @param {Options<string | ModelMessage[], any> & AskOption<ApprovalRequest> & { stream?: boolean }} [options] `output`
 *   gets the result of `generate`, or that of `stream` if the `stream` option is set
 */
export declare function serve(agent: Agent<any, any, any, any>, options?: Options<string | ModelMessage[], any> & AskOption<ApprovalRequest> & {
    stream?: boolean;
}): void;
