// Puts a LangChain agent, chain or chat model on the bus.
//
//   import { serve } from "macp-host/langchain";
//   serve(agent);
//
// takeSeat(agent) has it take part in runs.

import {
  AIMessage,
  coerceMessageLikeToMessage,
  HumanMessage,
  mapChatMessagesToStoredMessages,
  mapStoredMessagesToChatMessages,
} from "@langchain/core/messages";
import { Permanent } from "macp-host";
import { answerIn, roleOf } from "./core/langchain.js";
import { asData, questionIn, textOf } from "./core/prompt.js";
import { seat } from "./core/seat.js";
import { contentOf, serveChat } from "./core/serve.js";

/** @import { BaseMessage, StoredMessage } from "@langchain/core/messages" */
/** @import { Question } from "./core/prompt.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData };

/**
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} runnable
 * @param {Options<any, Result>} [options] `input` gives what `invoke` takes, and the history is added to that
 */
export function serve(runnable, options = {}) {
  if (typeof runnable?.invoke !== "function") throw new TypeError("serve takes an agent, a chain or a chat model");
  const kind = kindOf(runnable);
  serveChat(
    {
      fromUser: (text) => new HumanMessage(text).toDict(),
      roleOf: (/** @type {StoredMessage} */ { type, data }) => roleOf(type, /** @type {any} */ (data).tool_calls),
      input: (message) => kind.input(questionIn(message)),
      output: answerIn,
      async run(stored, input, { message, signal }) {
        const history = mapStoredMessagesToChatMessages(stored);
        /** @type {any} */
        const result = await runnable.invoke(kind.withHistory(history, input), { signal });
        if (result?.__interrupt__)
          throw new Permanent(
            'the agent paused to ask something; serve it with "macp-host/langgraph", which can resume it',
          );
        const answer = () => new AIMessage(contentOf(answerIn(result) ?? "")[0]);
        const messages = kind.keepsMessages
          ? result.messages
          : kind.remembers
            ? [...history, new HumanMessage(textOf(message)), answer()]
            : [];
        return { result, messages: mapChatMessagesToStoredMessages(messages.map(coerceMessageLikeToMessage)) };
      },
    },
    kind.remembers ? options : { ...options, historyBytes: 0 },
  );
}

/**
 * Has the runnable answer in the runs where the plugin has a seat. It has no history there.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} runnable
 * @param {SeatOptions<Result>} [options]
 */
export function takeSeat(runnable, options = {}) {
  if (typeof runnable?.invoke !== "function") throw new TypeError("takeSeat takes an agent, a chain or a chat model");
  const kind = kindOf(runnable);
  seat(
    {
      // Named values go straight into a prompt.
      input: ({ text, fields }, said) =>
        kind.input({ text, fields: (why) => ({ ...fields(why), proposal: asData(said.payload) }) }),
      invoke: (input, signal) => runnable.invoke(kind.withHistory([], input), { signal }),
      output: answerIn,
    },
    options,
  );
}

/**
 * How a runnable takes a message and a history.
 * @param {any} runnable
 * @returns {{ input(question: Question): any, withHistory(history: BaseMessage[], input: any): any, remembers: boolean,
 *   keepsMessages?: boolean }}
 */
function kindOf(runnable) {
  const asMessages = (/** @type {Question} */ { text }) => [new HumanMessage(text)];
  const first = firstStepOf(runnable);
  if ((first.graph ?? first).channels?.messages) {
    return {
      input: (question) => ({ messages: asMessages(question) }),
      withHistory: (history, state) => ({ ...state, messages: history.concat(state.messages ?? []) }),
      remembers: true,
      keepsMessages: first === runnable,
    };
  }
  if (first._modelType)
    return { input: asMessages, withHistory: (history, input) => history.concat(input), remembers: true };
  if (!first.inputVariables) return { input: ({ text }) => text, withHistory: (_, input) => input, remembers: false };

  /** @type {string[]} */
  const slots = (first.promptMessages ?? []).flatMap((/** @type {any} */ part) => part.variableName ?? []);
  /** @type {string[]} */
  const variables = first.inputVariables.filter((/** @type {string} */ name) => !slots.includes(name));
  const [slot] = slots;
  return {
    input(question) {
      if (variables.length > 1) return question.fields(`the prompt takes ${variables.join(" and ")}`);
      return variables.length === 1 ? { [variables[0]]: question.text } : slot ? { [slot]: asMessages(question) } : {};
    },
    withHistory: (history, input) => (slot ? { ...input, [slot]: history.concat(input[slot] ?? []) } : input),
    remembers: slots.length > 0,
  };
}

/**
 * Looks through pipe, bind, withRetry and withFallbacks.
 * @param {any} runnable
 * @returns {any}
 */
function firstStepOf(runnable) {
  const inner = runnable.first ?? runnable.bound ?? runnable.runnable;
  return inner ? firstStepOf(inner) : runnable;
}
