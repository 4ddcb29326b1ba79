// What the adapters for LangChain and LangGraph share.

import { AsyncLocalStorage } from "node:async_hooks";
import { coerceMessageLikeToMessage } from "@langchain/core/messages";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { tool } from "@langchain/core/tools";
import { grantedTools } from "./tools.js";

// LangChain's builds for browsers have no AsyncLocalStorage, and interrupt() needs one.
AsyncLocalStorageProviderSingleton.initializeGlobalInstance(new AsyncLocalStorage());

/**
 * Returns the granted operations of the bus and the workspace, or those named, as LangChain's tools.
 * @param {string[]} [names]
 */
export function busTools(names) {
  return grantedTools(names).map(({ run, ...definition }) =>
    tool(async (input) => run(input), { ...definition, verboseParsingErrors: true }),
  );
}

/** @type {Record<string, string>} */
const ROLES = { human: "user", ai: "assistant", system: "system" };

/**
 * @param {string} type
 * @param {unknown[]} [toolCalls]
 */
export const roleOf = (type, toolCalls) => (toolCalls?.length ? "call" : (ROLES[type] ?? type));

/**
 * Extracts the answer from a state, a message, or whatever else a chain ends with.
 * @param {any} result
 */
export function answerIn(result) {
  if (result?.structuredResponse !== undefined) return result.structuredResponse;
  if (!Array.isArray(result?.messages)) return typeof result?.getType === "function" ? result.text : result;
  const last = result.messages.at(-1);
  if (!last || typeof last === "string") return last;
  // A user's message at the end is the question and not an answer, unless a node put its own name on it.
  const { type, name, text } = coerceMessageLikeToMessage(last);
  return type === "human" && !name ? undefined : text;
}
