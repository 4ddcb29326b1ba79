// The part of `serve` that is the same for every framework.

import { onMessage, RetryAfter } from "macp-host";
import { Exchange } from "./exchange.js";
import { explainMissingKey } from "./failures.js";
import { newestThatFit, BoundedStore, withSteering } from "./history.js";
import "./model.js";
import { quote } from "./prompt.js";

/** @import { Context, Delivery } from "macp-host" */
/** @import { Dialect } from "./history.js" */

/**
 * @template Input, Result
 * @typedef {object} Options
 * @property {(message: Delivery) => Input | Promise<Input>} [input] What the framework is given for a message.
 * @property {(result: Result, message: Delivery) => unknown} [output] The reply: a string, a value to send as JSON, or
 *   nothing.
 * @property {(message: Delivery) => boolean} [answers] Whether a message is answered, or only added to the history. By
 *   default every message is answered except a reply whose type is not `question`.
 * @property {(message: Delivery) => string} [conversation] Names the history that a message belongs to. By default its
 *   channel, or else its sender.
 * @property {number} [historyBytes] How much of each conversation is kept. With 0, nothing is kept.
 * @property {boolean | ((message: Delivery) => boolean)} [steering] Which urgent mail joins the prompt of work under
 *   way. By default all.
 */

const conversations = new BoundedStore("conversations");

/**
 * Fills in the defaults of `serve`'s options, and adds the functions that load and save a conversation.
 * @template Input, Result
 * @param {Options<Input, Result>} options
 */
export function settingsOf({
  answers = ({ replyTo, type }) => !replyTo || type === "question",
  conversation = ({ channelId, from }) => (channelId ? `channel/${channelId}` : `agent/${from.agentId}`),
  historyBytes = 64 << 10,
  steering = true,
}) {
  if (!(historyBytes >= 0 && historyBytes <= 1 << 20)) throw new RangeError("historyBytes must be from 0 to 1,048,576");
  return {
    answers,
    conversation,
    historyBytes,
    steers: steering === true ? () => true : steering,
    /**
     * @param {Context} c
     * @param {string} key
     */
    load: (c, key) => (historyBytes ? conversations.get(c, key) : undefined),
    /**
     * @param {Context} c
     * @param {string} key
     * @param {unknown} history
     */
    save(c, key, history) {
      if (historyBytes) conversations.set(c, key, history);
    },
  };
}

/**
 * Handles one message in each call, so that each message has the whole of limits.timeoutMs.
 * @param {(c: Context, message: Delivery) => Promise<void>} handler
 */
export function onEachMessage(handler) {
  onMessage(withFailureHandling("mail", handler), { batch: 1 });
}

/**
 * Wraps a handler so that a model's Retry-After also delays all its later calls, and a missing key is explained.
 * @template Work
 * @param {string} what names the work in the log
 * @param {(c: Context, work: Work) => Promise<void>} handler
 * @returns {typeof handler}
 */
export function withFailureHandling(what, handler) {
  let pausedUntil = 0;
  return async (c, work) => {
    if (Date.now() < pausedUntil) throw new RetryAfter(pausedUntil - Date.now());
    try {
      await handler(c, work);
    } catch (error) {
      if (error instanceof RetryAfter) {
        console.warn(`${error.message}; holding all ${what} for ${error.ms / 1000} s`);
        pausedUntil = Date.now() + error.ms;
      }
      throw explainMissingKey(error);
    }
  };
}

/**
 * Converts an answer to a message's content and send options: a string as it is, and anything else as JSON.
 * @param {unknown} value
 * @returns {[content: string, options: { contentType?: "application/json" }]}
 */
export function contentOf(value) {
  return typeof value === "string" ? [value, {}] : [JSON.stringify(value), { contentType: "application/json" }];
}

/** @param {unknown} value */
export const isNothing = (value) => value === undefined || value === null || value === "";

/**
 * Serves a framework whose memory is a list of messages.
 * @template M, Input, Result
 * @param {Dialect<M> & {
 *   input(message: Delivery): Input,
 *   run(history: M[], input: Input, exchange: { message: Delivery, signal: AbortSignal }): Promise<{ result: Result,
 * messages: M[] }>,
 *   output(result: Result): unknown,
 * }} framework its `run` returns the whole conversation, including the new answer
 * @param {Options<Input, Result>} options
 */
export function serveChat(framework, options) {
  const { input = framework.input, output = framework.output } = options;
  const { answers, conversation, historyBytes, steers, load, save } = settingsOf(options);
  onEachMessage(async (c, message) => {
    const key = conversation(message);
    /** @type {M[]} */
    let history = load(c, key) ?? [];
    if (answers(message)) {
      const exchange = new Exchange(c, { message }, steers);
      const { result, messages } = await exchange.run(async () =>
        framework.run(history, await input(message), { message, signal: exchange.signal }),
      );
      const answer = await output(result, message);
      if (!isNothing(answer)) c.reply(...contentOf(answer));
      history = withSteering(messages, framework, exchange.steering);
    } else {
      history.push(framework.fromUser(quote(message)));
    }
    save(c, key, newestThatFit(history, framework, historyBytes));
  });
}
