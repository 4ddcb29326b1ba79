// Puts a KaibanJS team on the bus. Its tasks read the message as {message},
// and the conversation so far as {history}.
//
//   import { serve } from "macp-host/kaiban";
//   serve(team);

import { contentOf, textOf } from "./core/prompt.js";
import { serveChat } from "./core/serve.js";
import { standInStyle } from "./core/standin.js";
import { grantedTools } from "./core/tools.js";

/** @import { Options } from "./core/serve.js" */
/** @typedef {{ status: string, result: unknown }} WorkflowResult */

export * from "./core/index.js";

// KaibanJS reads this as it is imported. Its telemetry needs crypto.subtle, and a grant.
process.env.KAIBAN_TELEMETRY_OPT_OUT = "true";

const { answer } = standInStyle;
standInStyle.answer = (said) => JSON.stringify({ finalAnswer: answer(said) });

/**
 * Returns the granted operations of the bus and the workspace, or those named, as an agent's tools.
 * @param {string[]} [names]
 * @returns {any[]}
 */
export function busTools(names) {
  return grantedTools(names).map(({ run, ...definition }) => ({
    ...definition,
    invoke: async (/** @type {unknown} */ input) => run(input),
  }));
}

/**
 * @param {string} role
 * @param {string} content
 */
const fromText = (role, content) => ({ role, content });

/**
 * Has the team answer the plugin's messages.
 * @param {{ start(inputs: Record<string, unknown>): Promise<WorkflowResult>, stop(): Promise<void>, getStore(): any }}
 *   team
 * @param {Options<Record<string, unknown>, WorkflowResult>} [options]
 */
export function serve(team, options = {}) {
  if (typeof team?.start !== "function") throw new TypeError("serve takes a Team");
  const store = team.getStore();
  const { inputs: defaults } = store.getState();
  serveChat(
    {
      fromText,
      roleOf: ({ role }) => role,
      textOf: ({ content }) => content,
      input: (message) => ({ message: textOf(message) }),
      output: ({ result }) => result,
      async run(history, inputs, { message, signal }) {
        // A team remembers its inputs, which would show one sender's inputs to the next sender.
        store.setState({ inputs: defaults });
        signal.addEventListener("abort", () => {
          if (store.getState().teamWorkflowStatus === "RUNNING") void team.stop();
        });
        const result = await team.start(escapeDollars({ history: transcriptOf(history), ...inputs }));
        if (result.status !== "FINISHED") {
          throw new Error(`the team is blocked: ${lastProblem(store.getState().workflowLogs)}`);
        }
        const [content] = contentOf(result.result ?? "");
        return { result, messages: [...history, fromText("user", textOf(message)), fromText("assistant", content)] };
      },
    },
    options,
  );
}

/**
 * Formats the history as text. It escapes braces, which KaibanJS would take for the name of a later input.
 * @param {{ role: string, content: string }[]} history
 */
function transcriptOf(history) {
  const lines = history.map(({ role, content }) => `\n${role}: ${JSON.stringify(content).replaceAll("{", "\\u007b")}`);
  return lines.join("") || "empty";
}

/**
 * Escapes "$" in the inputs, since KaibanJS fills in a description with String's replace, where "$&" is special.
 * @param {Record<string, unknown>} inputs
 */
function escapeDollars(inputs) {
  const escape = (/** @type {unknown} */ value) => (typeof value === "string" ? value.split("$").join("$$") : value);
  return Object.fromEntries(Object.entries(inputs).map(([name, value]) => [name, escape(value)]));
}

/** @param {{ metadata?: { error?: { message?: string } | string } }[]} logs */
function lastProblem(logs) {
  const error =
    logs.findLast(({ metadata }) => metadata?.error)?.metadata?.error ??
    "a task awaits validation, which this adapter cannot ask for";
  return typeof error === "string" ? error : error.message;
}
