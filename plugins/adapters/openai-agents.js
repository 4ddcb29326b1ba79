// Puts an agent of OpenAI's Agents SDK on the bus.
//
//   import { serve } from "macp-host/openai-agents";
//   serve(agent);

import { run, setDefaultOpenAIKey, setTracingDisabled, tool } from "@openai/agents";
import { Permanent } from "macp-host";
import { textIn } from "./core/history.js";
import { textOf } from "./core/prompt.js";
import { serveChat } from "./core/serve.js";
import { grantedTools } from "./core/tools.js";

/** @import { Agent, AgentInputItem, FunctionTool } from "@openai/agents" */
/** @import { Dialect } from "./core/history.js" */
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

/** @type {Dialect<AgentInputItem>} */
const dialect = {
  fromText(role, text) {
    if (role !== "assistant") return /** @type {AgentInputItem} */ ({ role, content: text });
    return { type: "message", role, status: "completed", content: [{ type: "output_text", text }] };
  },
  roleOf(item) {
    if ("role" in item) return item.role;
    return item.type === "function_call" ? "call" : String(item.type);
  },
  textOf(item) {
    if (item.type === "function_call") return `${item.name} ${item.arguments}`;
    if (item.type !== "function_call_result") return "content" in item ? textIn(item.content) : "";
    return typeof item.output === "string" ? item.output : textIn([item.output].flat());
  },
};

/** The conversation's state has the name of the agent that it was last handed to. */
const LAST_AGENT = "macp/last-agent";

/**
 * Finds an agent among those that handoffs lead to. After an upgrade that has removed it, the result is the first agent.
 * @param {Agent<any, any>} first
 * @param {string | undefined} name
 */
function agentNamed(first, name) {
  const reached = new Set([first]);
  for (const agent of reached) {
    if (agent.name === name) return agent;
    for (const handoff of agent.handoffs) reached.add("agent" in handoff ? handoff.agent : handoff);
  }
  return first;
}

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
      ...dialect,
      input: textOf,
      output: (result) => result.finalOutput,
      async run(history, input, { c, signal }) {
        const items = history.concat(typeof input === "string" ? dialect.fromText("user", input) : input);
        const settings = { signal, maxTurns, context };
        const active = agentNamed(agent, history.length > 0 ? c.conversationGet(LAST_AGENT) : undefined);
        const result = stream ? await run(active, items, { ...settings, stream }) : await run(active, items, settings);
        if ("completed" in result) await result.completed;
        if (result.interruptions.length > 0) {
          throw new Permanent("a tool needs approval, which this adapter cannot ask for");
        }
        if (result.lastAgent !== active) c.conversationSet(LAST_AGENT, result.lastAgent?.name);
        return { result, messages: result.history };
      },
    },
    options,
  );
}
