/**
 * Returns the granted operations of the bus and the workspace, or those named, as LangChain's tools.
 * @param {string[]} [names]
 */
export declare function busTools(names?: string[]): import("@langchain/core/tools").DynamicTool<string, unknown>[];
/**
 * @param {string} type
 * @param {unknown[]} [toolCalls]
 */
export declare const roleOf: (type: string, toolCalls?: unknown[]) => string;
/**
 * Extracts the answer from a state, a message, or whatever else a chain ends with.
 * @param {any} result
 */
export declare function answerIn(result: any): any;
