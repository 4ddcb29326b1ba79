// Puts a KaibanJS team on the bus. Its tasks read the message as {message},
// and the conversation so far as {history}.
//
//   import { serve } from "macp-host/kaiban";
//   serve(team);

import { textOf } from "./core/prompt.js";
import { contentOf, serveChat } from "./core/serve.js";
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
 * The granted operations of the bus and the workspace, or those named, as an agent's tools.
 * @param {string[]} [names]
 * @returns {any[]}
 */
export function busTools(names) {
  return grantedTools(names).map(({ run, ...definition }) => ({
    ...definition,
    invoke: async (/** @type {unknown} */ input) => run(input),
  }));
}

/** @param {string} content */
const fromUser = (content) => ({ role: "user", content });

/**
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
      fromUser,
      roleOf: ({ role }) => role,
      input: (message) => ({ message: textOf(message) }),
      output: ({ result }) => result,
      async run(history, inputs, { message, signal }) {
        // A team remembers its inputs, which would show one sender's to the next.
        store.setState({ inputs: defaults });
        signal.addEventListener("abort", () => store.getState().teamWorkflowStatus === "RUNNING" && void team.stop());
        const result = await team.start(literally({ history: transcriptOf(history), ...inputs }));
        if (result.status !== "FINISHED")
          throw new Error(`the team is blocked: ${lastProblem(store.getState().workflowLogs)}`);
        return {
          result,
          messages: [
            ...history,
            fromUser(textOf(message)),
            { role: "assistant", content: contentOf(result.result ?? "")[0] },
          ],
        };
      },
    },
    options,
  );
}

/**
 * No brace is left to be taken for the name of a later input.
 * @param {{ role: string, content: string }[]} history
 */
const transcriptOf = (history) =>
  history.map(({ role, content }) => `\n${role}: ${JSON.stringify(content).replaceAll("{", "\\u007b")}`).join("") ||
  "empty";

/**
 * KaibanJS fills a description in with String's replace, where "$&" and the like have a meaning.
 * @param {Record<string, unknown>} inputs
 */
const literally = (inputs) =>
  Object.fromEntries(
    Object.entries(inputs).map(([name, value]) => [
      name,
      typeof value === "string" ? value.split("$").join("$$") : value,
    ]),
  );

/** @param {{ metadata?: { error?: { message?: string } | string } }[]} logs */
function lastProblem(logs) {
  const error =
    logs.findLast(({ metadata }) => metadata?.error)?.metadata?.error ??
    "a task awaits validation, which this adapter cannot ask for";
  return typeof error === "string" ? error : error.message;
}
