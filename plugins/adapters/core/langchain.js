// What the adapters for LangChain and LangGraph share.

import { AsyncLocalStorage } from "node:async_hooks";
import { coerceMessageLikeToMessage, mapStoredMessageToChatMessage } from "@langchain/core/messages";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { tool } from "@langchain/core/tools";
import { newId } from "macp-host";
import { textIn } from "./history.js";
import { grantedTools } from "./tools.js";

/** @import { Dialect } from "./history.js" */

// LangChain's builds for browsers have no AsyncLocalStorage, and interrupt() needs one.
AsyncLocalStorageProviderSingleton.initializeGlobalInstance(new AsyncLocalStorage());

// When LangChain streams, it tries to download a tokenizer to estimate its usage, and then logs this warning for every
// message.
const { warn } = console;
console.warn = (...args) => {
  if (!String(args[0]).startsWith("Failed to calculate number of tokens")) warn(...args);
};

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

/** @param {any} message */
const isInstance = (message) => typeof message?.getType === "function";

/** @param {any} message */
const callsIn = (message) => [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])];

/**
 * A graph's state may hold LangChain's messages, plain objects or strings.
 * @type {Dialect<any>}
 */
export const dialect = {
  fromText: (role, content) => coerceMessageLikeToMessage({ role, content, id: newId() }),
  roleOf(message) {
    const role = message.role ?? message.type ?? "assistant";
    return callsIn(message).length > 0 ? "call" : (ROLES[role] ?? role);
  },
  textOf(message) {
    const calls = callsIn(message).map(({ name, args }) => `\n${name} ${JSON.stringify(args)}`);
    return (textIn(typeof message === "string" ? message : message.content) + calls.join("")).trimStart();
  },
  isCutOff({ response_metadata: about = {} }) {
    return /^(length|max_tokens|incomplete)$/i.test(
      about.finish_reason ?? about.stop_reason ?? about.finishReason ?? about.status,
    );
  },
  toPlain(message) {
    if (!isInstance(message)) return { value: message };
    const fields = Object.entries(message).filter(([key]) => !key.startsWith("lc_") && key !== "type");
    return { type: message.getType(), data: Object.fromEntries(fields) };
  },
  fromPlain: (plain) => ("value" in plain ? plain.value : mapStoredMessageToChatMessage(plain)),
};

/**
 * Extracts the answer from a state, a message, or whatever else a chain ends with.
 * @param {any} result
 */
export function answerIn(result) {
  if (result?.structuredResponse !== undefined) return result.structuredResponse;
  if (!Array.isArray(result?.messages)) return isInstance(result) ? result.text : result;
  const last = result.messages.at(-1);
  if (!last || typeof last === "string") return last;
  // A user's message at the end is the question and not an answer, unless a node put its own name on it.
  const { type, name, text } = coerceMessageLikeToMessage(last);
  return type === "human" && !name ? undefined : text;
}
