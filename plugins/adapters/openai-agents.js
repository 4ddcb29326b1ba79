// Puts an agent of OpenAI's Agents SDK on the bus.
//
//   import { serve } from "macp-host/openai-agents";
//   serve(agent);

import { run, setDefaultOpenAIKey, setTracingDisabled, tool } from "@openai/agents";
import { textIn } from "./core/history.js";
import { parseOr, textOf } from "./core/prompt.js";
import { serveChat } from "./core/serve.js";
import { grantedTools } from "./core/tools.js";

/** @import { Agent, AgentInputItem, FunctionTool, RunState, RunToolApprovalItem } from "@openai/agents" */
/** @import { Dialect } from "./core/history.js" */
/** @import { ApprovalRequest, Asker, AskOption } from "./core/questions.js" */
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
 * @param {Options<string | AgentInputItem[], any> & AskOption<ApprovalRequest> & { stream?: boolean, maxTurns?: number,
 *   context?: unknown }} [options] `stream`, `maxTurns` and `context` are passed to the SDK's `run`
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
      async run(history, input, { c, signal, asker }) {
        const items = history.concat(typeof input === "string" ? dialect.fromText("user", input) : input);
        const settings = { signal, maxTurns, context };
        const lastAgent = history.length > 0 ? c.conversationGet(LAST_AGENT, { peek: true }) : undefined;
        const active = agentNamed(agent, lastAgent);
        /** @param {AgentInputItem[] | RunState<any, any>} from */
        async function advance(from) {
          const result = stream ? await run(active, from, { ...settings, stream }) : await run(active, from, settings);
          if ("completed" in result) await result.completed;
          return result;
        }
        let result = await advance(items);
        while (result.interruptions.length > 0) {
          const { interruptions, state } = result;
          await Promise.all(interruptions.map((call) => decide(call, state, asker)));
          result = await advance(state);
        }
        if (result.lastAgent !== active) c.conversationSet(LAST_AGENT, result.lastAgent?.name);
        return { result, messages: result.history };
      },
    },
    options,
  );
}

/**
 * Asks for a call's approval, and puts the decision into the run's state.
 * @param {RunToolApprovalItem} call
 * @param {RunState<any, any>} state
 * @param {Asker} asker
 */
async function decide(call, state, asker) {
  // A shell's or a computer's call has an action in place of arguments, and a patch has an operation.
  const { type, action, actions, operation } = Object(call.rawItem);
  const input =
    call.arguments === undefined ? (actions ?? action ?? operation) : parseOr(call.arguments, call.arguments);
  const { approved, reason } = await asker.approve({ tool: call.name ?? type, arguments: input });
  if (approved) state.approve(call);
  else state.reject(call, { message: reason });
}
