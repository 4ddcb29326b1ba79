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
 * The granted operations of the bus and the workspace, or those named, as a set of tools.
 * @param {string[]} [names]
 * @returns {ToolSet}
 */
export function busTools(names) {
  return Object.fromEntries(
    grantedTools(names).map(({ name, description, schema, run }) => [
      name,
      tool({ description, inputSchema: jsonSchema(schema), execute: run }),
    ]),
  );
}

/**
 * @param {string} content
 * @returns {ModelMessage}
 */
const fromUser = (content) => ({ role: "user", content });

/**
 * @param {Agent<any, any, any, any>} agent
 * @param {Options<string | ModelMessage[], any> & { stream?: boolean }} [options] `output` gets the result of
 *   `generate`, or with `stream` of `stream`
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
        const result = options.stream ? await toEnd(await agent.stream(call)) : await agent.generate(call);
        if ((await result.content).some(({ type }) => type === "tool-approval-request"))
          throw new Permanent("a tool needs approval, which this adapter cannot ask for");
        return { result, messages: messages.concat(await result.responseMessages) };
      },
    },
    options,
  );
}

/**
 * A stream reports a failure as one of its parts.
 * @template {{ stream: AsyncIterable<{ type: string, error?: unknown }> }} Result
 * @param {Result} result
 */
async function toEnd(result) {
  for await (const part of result.stream) if (part.type === "error") throw part.error;
  return result;
}
