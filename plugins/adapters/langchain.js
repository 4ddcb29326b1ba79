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
  mapStoredMessagesToChatMessages,
} from "@langchain/core/messages";
import { Permanent } from "macp-host";
import { answerIn, dialect } from "./core/langchain.js";
import { asData, contentOf, questionIn, textOf } from "./core/prompt.js";
import { seat } from "./core/seat.js";
import { serveChat } from "./core/serve.js";

/** @import { BaseMessage } from "@langchain/core/messages" */
/** @import { Question } from "./core/prompt.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData };

/**
 * Has the runnable answer the plugin's messages.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} runnable
 * @param {Options<any, Result>} [options] `input` gives what `invoke` takes, and the history is added to that
 */
export function serve(runnable, options = {}) {
  if (typeof runnable?.invoke !== "function") throw new TypeError("serve takes an agent, a chain or a chat model");
  const kind = kindOf(runnable);
  serveChat(
    {
      ...dialect,
      fromOld: mapStoredMessagesToChatMessages,
      input: (message) => kind.input(questionIn(message)),
      output: answerIn,
      async run(history, input, { message, signal }) {
        /** @type {any} */
        const result = await runnable.invoke(kind.withHistory(history, input), { signal });
        if (result?.__interrupt__) {
          throw new Permanent(
            'the agent paused to ask something; serve it with "macp-host/langgraph", which can resume it',
          );
        }
        let messages = [];
        if (kind.returnsHistory) {
          messages = result.messages;
        } else if (kind.takesHistory) {
          messages = [...history, new HumanMessage(textOf(message)), asAnswer(result)];
        }
        return { result, messages: messages.map(coerceMessageLikeToMessage) };
      },
    },
    kind.takesHistory ? options : { ...options, historyBytes: 0 },
  );
}

/**
 * Returns a chain's result as a message. A model's own message stays as it is, since providers want their fields back.
 * @param {unknown} result
 */
const asAnswer = (result) =>
  AIMessage.isInstance(result) ? result : new AIMessage(contentOf(answerIn(result) ?? "")[0]);

/**
 * Has the runnable answer in the runs in which the plugin takes part. It has no history there.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} runnable
 * @param {SeatOptions<Result>} [options]
 */
export function takeSeat(runnable, options = {}) {
  if (typeof runnable?.invoke !== "function") throw new TypeError("takeSeat takes an agent, a chain or a chat model");
  const kind = kindOf(runnable);
  seat(
    {
      // Named values go straight into a prompt, so the proposal is quoted as data.
      input: ({ text, fields }, said) =>
        kind.input({ text, fields: (why) => ({ ...fields(why), proposal: asData(said.payload) }) }),
      invoke: (input, signal) => runnable.invoke(kind.withHistory([], input), { signal }),
      output: answerIn,
    },
    options,
  );
}

/**
 * Describes how a runnable takes a message and a history.
 * @typedef {object} Kind
 * @property {(question: Question) => any} input
 * @property {(history: BaseMessage[], input: any) => any} withHistory
 * @property {boolean} takesHistory whether it takes a history at all
 * @property {boolean} [returnsHistory] whether its result has the whole conversation
 */

/** @param {Question} question */
const asMessages = ({ text }) => [new HumanMessage(text)];

/**
 * Tells from a runnable's first step whether it is an agent, a chat model, a prompt or something that takes text.
 * @param {any} runnable
 * @returns {Kind}
 */
function kindOf(runnable) {
  const first = firstStepOf(runnable);
  if ((first.graph ?? first).channels?.messages) {
    return {
      input: (question) => ({ messages: asMessages(question) }),
      withHistory: (history, state) => ({ ...state, messages: history.concat(state.messages ?? []) }),
      takesHistory: true,
      returnsHistory: first === runnable,
    };
  }
  if (first._modelType) {
    return { input: asMessages, withHistory: (history, input) => history.concat(input), takesHistory: true };
  }
  if (!first.inputVariables) {
    return { input: ({ text }) => text, withHistory: (_, input) => input, takesHistory: false };
  }
  return kindOfPrompt(first);
}

/**
 * A prompt takes the message in its variables, and the history in its first placeholder for messages.
 * @param {any} prompt
 * @returns {Kind}
 */
function kindOfPrompt(prompt) {
  /** @type {string[]} */
  const placeholders = (prompt.promptMessages ?? []).flatMap((/** @type {any} */ part) => part.variableName ?? []);
  /** @type {string[]} */
  const variables = prompt.inputVariables.filter((/** @type {string} */ name) => !placeholders.includes(name));
  const [placeholder] = placeholders;
  return {
    input(question) {
      if (variables.length > 1) return question.fields(`the prompt takes ${variables.join(" and ")}`);
      if (variables.length === 1) return { [variables[0]]: question.text };
      return placeholder ? { [placeholder]: asMessages(question) } : {};
    },
    withHistory: (history, input) =>
      placeholder ? { ...input, [placeholder]: history.concat(input[placeholder] ?? []) } : input,
    takesHistory: placeholders.length > 0,
  };
}

/**
 * Returns a runnable's first step, looking through pipe, bind, withRetry and withFallbacks.
 * @param {any} runnable
 * @returns {any}
 */
function firstStepOf(runnable) {
  const inner = runnable.first ?? runnable.bound ?? runnable.runnable;
  return inner ? firstStepOf(inner) : runnable;
}
