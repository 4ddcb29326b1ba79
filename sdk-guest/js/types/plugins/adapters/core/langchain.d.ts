import type { Dialect } from "./history.js";
/**
 * Returns the granted operations of the bus and the workspace, or those named, as LangChain's tools.
 * @param {string[]} [names]
 */
export declare function busTools(names?: string[]): import("@langchain/core/tools").DynamicTool<string, unknown>[];
/**
 * A graph's state may hold LangChain's messages, plain objects or strings.
 * @type {Dialect<any>}
 */
export declare const dialect: Dialect<any>;
/**
 * Extracts the answer from a state, a message, or whatever else a chain ends with.
 * @param {any} result
 */
export declare function answerIn(result: any): any;
