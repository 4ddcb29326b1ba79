// Puts an agent of Vercel's AI SDK on the bus.
//
//   import { serve } from "macp-host/ai-sdk";
//   serve(new ToolLoopAgent({ model, tools }));

import { jsonSchema, tool } from "ai";
import { Permanent } from "macp-host";
import { textOf } from "./core/prompt.js";
import { serveChat } from "./core/serve.js";
import { grantedTools } from "./core/tools.js";

/** @import { Agent, ModelMessage, ToolSet } from "ai" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";

/**
 * Returns the granted operations of the bus and the workspace, or those named, as a set of tools.
 * @param {string[]} [names]
 * @returns {ToolSet}
 */
export function busTools(names) {
  const entries = grantedTools(names).map(({ name, description, schema, run }) => [
    name,
    tool({ description, inputSchema: jsonSchema(schema), execute: run }),
  ]);
  return Object.fromEntries(entries);
}

/**
 * @param {string} content
 * @returns {ModelMessage}
 */
const fromUser = (content) => ({ role: "user", content });

/**
 * Has the agent answer the plugin's messages.
 * @param {Agent<any, any, any, any>} agent
 * @param {Options<string | ModelMessage[], any> & { stream?: boolean }} [options] `output` gets the result of
 *   `generate`, or that of `stream` if the `stream` option is set
 */
export function serve(agent, options = {}) {
  if (typeof agent?.generate !== "function") throw new TypeError("serve takes an agent, such as a ToolLoopAgent");
  serveChat(
    {
      fromUser,
      roleOf: ({ role, content }) =>
        Array.isArray(content) && content.some(({ type }) => type === "tool-call") ? "call" : role,
      input: textOf,
      output: async (result) => ((await result.finishReason) === "stop" ? result.output : result.text),
      async run(history, input, { signal }) {
        const messages = history.concat(typeof input === "string" ? fromUser(input) : input);
        const call = { messages, abortSignal: signal, options: undefined };
        const result = options.stream ? await readToEnd(await agent.stream(call)) : await agent.generate(call);
        const content = await result.content;
        if (content.some(({ type }) => type === "tool-approval-request")) {
          throw new Permanent("a tool needs approval, which this adapter cannot ask for");
        }
        return { result, messages: messages.concat(await result.responseMessages) };
      },
    },
    options,
  );
}

/**
 * Reads a stream to its end, and throws the failure that it may report as one of its parts.
 * @template {{ stream: AsyncIterable<{ type: string, error?: unknown }> }} Result
 * @param {Result} result
 */
async function readToEnd(result) {
  for await (const part of result.stream) if (part.type === "error") throw part.error;
  return result;
}
