// Puts an agent of OpenAI's Agents SDK on the bus.
//
//   import { serve } from "macp-host/openai-agents";
//   serve(agent);

import { run, setDefaultOpenAIKey, setTracingDisabled, tool } from "@openai/agents";
import { Permanent } from "macp-host";
import { textOf } from "./core/prompt.js";
import { serveChat } from "./core/serve.js";
import { grantedTools } from "./core/tools.js";

/** @import { Agent, AgentInputItem, FunctionTool } from "@openai/agents" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";

// The SDK exports traces from a timer, which would be due between calls, when a plugin does not run.
setTracingDisabled(true);

/**
 * Returns the granted operations of the bus and the workspace, or those named, as function tools.
 * @param {string[]} [names]
 * @returns {FunctionTool<unknown, any, string>[]}
 */
export function busTools(names) {
  return grantedTools(names).map(({ name, description, schema, run: execute }) =>
    tool({ name, description, parameters: schema, strict: false, execute }),
  );
}

/**
 * @param {string} content
 * @returns {AgentInputItem}
 */
const fromUser = (content) => ({ role: "user", content });

/**
 * Has the agent answer the plugin's messages.
 * @param {Agent<any, any>} agent
 * @param {Options<string | AgentInputItem[], any> & { stream?: boolean, maxTurns?: number, context?: unknown }}
 *   [options] `stream`, `maxTurns` and `context` are passed to the SDK's `run`
 */
export function serve(agent, options = {}) {
  if (!Array.isArray(agent?.handoffs)) throw new TypeError("serve takes an Agent");
  // The SDK's build for browsers does not read the environment.
  if (process.env.OPENAI_API_KEY) setDefaultOpenAIKey(process.env.OPENAI_API_KEY);
  const { stream, maxTurns, context } = options;
  serveChat(
    {
      fromUser,
      roleOf: (item) => ("role" in item ? item.role : String(item.type)),
      input: textOf,
      output: (result) => result.finalOutput,
      async run(history, input, { signal }) {
        const items = history.concat(typeof input === "string" ? fromUser(input) : input);
        const settings = { signal, maxTurns, context };
        const result = stream ? await run(agent, items, { ...settings, stream }) : await run(agent, items, settings);
        if ("completed" in result) await result.completed;
        if (result.interruptions.length > 0) {
          throw new Permanent("a tool needs approval, which this adapter cannot ask for");
        }
        return { result, messages: result.history };
      },
    },
    options,
  );
}
