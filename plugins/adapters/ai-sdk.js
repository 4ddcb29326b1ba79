// Puts an agent of Vercel's AI SDK on the bus.
//
//   import { serve } from "macp-host/ai-sdk";
//   serve(new ToolLoopAgent({ model, tools }));

import { jsonSchema, modelMessageSchema, tool } from "ai";
import { Permanent } from "macp-host";
import { textIn } from "./core/history.js";
import { textOf } from "./core/prompt.js";
import { serveChat } from "./core/serve.js";
import { grantedTools } from "./core/tools.js";

/** @import { Agent, ModelMessage, ToolApprovalResponse, ToolSet } from "ai" */
/** @import { Dialect } from "./core/history.js" */
/** @import { ApprovalRequest, Asker, AskOption } from "./core/questions.js" */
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
 * @param {ModelMessage} message
 * @param {string} type
 * @returns {any[]}
 */
const partsOf = ({ content }, type) => (Array.isArray(content) ? content.filter((part) => part.type === type) : []);

/** @type {Dialect<ModelMessage>} */
const dialect = {
  fromText: (role, content) => ({ role, content }),
  // The provider runs some tools itself, within one message.
  roleOf: (message) => (partsOf(message, "tool-call").some((call) => !call.providerExecuted) ? "call" : message.role),
  textOf(message) {
    const calls = partsOf(message, "tool-call").map(({ toolName, input }) => `${toolName} ${JSON.stringify(input)}`);
    const results = partsOf(message, "tool-result").map(({ output }) => JSON.stringify(output.value ?? output.reason));
    if (calls.length + results.length === 0) return textIn(message.content);
    return [...partsOf(message, "text").map(({ text }) => text), ...calls, ...results].join("\n");
  },
};

/**
 * An old history may have lost a file's bytes, and the SDK refuses every prompt that has such a message.
 * @param {ModelMessage[]} stored
 */
const fromOld = (stored) =>
  stored.flatMap((message) => {
    const hasEmptyFile = /"(data|image)":\{\}/.test(
      JSON.stringify(partsOf(message, "file").concat(partsOf(message, "image"))),
    );
    if (!hasEmptyFile && modelMessageSchema.safeParse(message).success) return message;
    return message.role === "tool" ? [] : dialect.fromText(message.role, dialect.textOf(message));
  });

/**
 * Adds a result for each call that has none, since the SDK would refuse the prompt before the host could repair it.
 * The SDK makes the results of the calls that the last message approves or rejects.
 * @param {ModelMessage[]} messages
 * @returns {ModelMessage[]}
 */
function withAllResults(messages) {
  const answered = new Set(messages.flatMap((m) => partsOf(m, "tool-result").map(({ toolCallId }) => toolCallId)));
  const decided = messages.slice(-1).flatMap((m) => partsOf(m, "tool-approval-response"));
  for (const { approvalId, toolCallId } of messages.flatMap((m) => partsOf(m, "tool-approval-request"))) {
    if (decided.some((response) => response.approvalId === approvalId)) answered.add(toolCallId);
  }
  return messages.flatMap((message) => {
    const content = partsOf(message, "tool-call")
      .filter(({ toolCallId, providerExecuted }) => !answered.has(toolCallId) && !providerExecuted)
      .map(({ toolCallId, toolName }) => ({ type: "tool-result", toolCallId, toolName, output: NOT_RUN }));
    return content.length > 0 ? [message, /** @type {ModelMessage} */ ({ role: "tool", content })] : message;
  });
}

const NOT_RUN = { type: "error-text", value: "This call was not run." };

/**
 * Has the agent answer the plugin's messages.
 * @param {Agent<any, any, any, any>} agent
 * @param {Options<string | ModelMessage[], any> & AskOption<ApprovalRequest> & { stream?: boolean }} [options] `output`
 *   gets the result of `generate`, or that of `stream` if the `stream` option is set
 */
export function serve(agent, options = {}) {
  if (typeof agent?.generate !== "function") throw new TypeError("serve takes an agent, such as a ToolLoopAgent");
  serveChat(
    {
      ...dialect,
      fromOld,
      input: textOf,
      output: answerIn,
      async run(history, input, { signal, asker }) {
        const messages = history.concat(typeof input === "string" ? dialect.fromText("user", input) : input);
        for (;;) {
          const call = { messages: withAllResults(messages), abortSignal: signal, options: undefined };
          const result = options.stream ? await readToEnd(await agent.stream(call)) : await agent.generate(call);
          messages.push(...(await result.responseMessages));
          const content = await result.content;
          const requests = content.filter((part) => part.type === "tool-approval-request" && !part.isAutomatic);
          if (requests.length === 0) return { result, messages };
          messages.push({ role: "tool", content: await Promise.all(requests.map((part) => decide(part, asker))) });
        }
      },
    },
    options,
  );
}

/**
 * Asks for a call's approval, and returns the decision as a part of a tool's message.
 * @param {any} request
 * @param {Asker} asker
 * @returns {Promise<ToolApprovalResponse>}
 */
async function decide({ approvalId, toolCall: { toolName, input, providerExecuted }, reason }, asker) {
  const decision = await asker.approve({ tool: toolName, arguments: input, reason });
  return { type: "tool-approval-response", approvalId, providerExecuted, ...decision };
}

/** @param {any} result that of `generate` or of `stream` */
async function answerIn(result) {
  const reason = await result.finishReason;
  if (reason === "stop") return result.output;
  const text = await result.text;
  if (text) return text;
  const where =
    reason === "tool-calls" ? "at a tool call that was not run, or at stopWhen" : `for the reason "${reason}"`;
  throw new Permanent(`the work ended with no answer, ${where}`);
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
