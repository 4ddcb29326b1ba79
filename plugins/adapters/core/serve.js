// The part of `serve` that is the same for every framework.

import { manageModels, onMessage, ops } from "macp-host";
import { CarryOver, withBytesRestored } from "./carryover.js";
import { chooseSteering, runExchange } from "./exchange.js";
import { checkFinished, entriesOf, History } from "./history.js";
import { conversationWithKey, isSelfNamed, keyOf, selfNamed } from "./keys.js";
import { contentOf, isNothing, quote } from "./prompt.js";
import { Asker } from "./questions.js";

/** @import { Context, Conversation, Delivery } from "macp-host" */
/** @import { Convert } from "./carryover.js" */
/** @import { Dialect } from "./history.js" */
/** @import { AskOption } from "./questions.js" */

/**
 * @template Input, Result
 * @typedef {object} Options
 * @property {(message: Delivery) => Input | Promise<Input>} [input] What the framework is given for a message.
 * @property {(result: Result, message: Delivery) => unknown} [output] The reply: a string, a value to send as JSON, or
 *   nothing.
 * @property {(message: Delivery) => boolean} [answers] Whether a message is answered, or only added to the history. By
 *   default every message is answered except a reply whose type is not `question`.
 * @property {(message: Delivery) => string} [conversation] Names the conversation that a message belongs to, whoever
 *   has sent it. By default that is the one that its sender has named.
 * @property {number} [historyBytes] How much of a conversation's history the framework gets. With 0, none is kept.
 * @property {boolean | ((message: Delivery) => boolean)} [steering] Which urgent messages join the work in progress. By
 *   default those of the same conversation, and with `true` those of all conversations.
 */

/** A plugin's conversations, under the options of its `serve`. */
export class Conversations {
  #name;
  #steers;
  #carryOver;

  /**
   * @param {Options<any, any>} options
   * @param {Convert} convert reads a history that an earlier release has stored
   */
  constructor({ answers = isAnswered, conversation, historyBytes = 64 << 10, steering }, convert) {
    if (!(historyBytes >= 0 && historyBytes <= 1 << 20)) {
      throw new RangeError("historyBytes must be from 0 to 1,048,576");
    }
    this.answers = answers;
    this.historyBytes = Math.ceil(historyBytes);
    this.withKey = conversation ? selfNamed : conversationWithKey;
    this.#name = conversation;
    this.#steers = steering === true ? () => true : steering;
    this.#carryOver = new CarryOver(convert, this.withKey);
    if (steering === undefined) manageModels();
    else manageModels({ steering: steering ? "chosen" : "off" });
  }

  /**
   * Handles each message in its own conversation.
   * @param {(c: Context, message: Delivery, key: string) => Promise<void>} handler
   * @param {(c: Context, message: Delivery) => string | undefined} [resumedKey] returns the key of the conversation in
   *   which a run that an earlier release has paused waits for the message
   */
  handle(handler, resumedKey) {
    onMessage(
      async (c, message) => {
        const here = /** @type {Conversation} */ (c.conversation);
        const key = resumedKey?.(c, message) ?? this.#keyFor(here, message);
        const home = key === undefined ? here : await this.withKey(key);
        if (keyOf(home) !== keyOf(here) || isSelfNamed(home) !== isSelfNamed(here)) return c.moveTo(home);
        await this.#carryOver.before(here);
        await handler(c, message, keyOf(here));
      },
      { concurrent: true },
    );
  }

  /**
   * A message that is in a conversation of the agent's naming has been moved there, or is a reply to one of its turns.
   * @param {Conversation} here
   * @param {Delivery} message
   */
  #keyFor(here, message) {
    return this.#name && !isSelfNamed(here) ? String(this.#name(message)) : undefined;
  }

  /**
   * Runs the framework's work on a message. It returns the result, and the urgent messages that a model has seen.
   * @template R
   * @param {Context} c
   * @param {Delivery} message
   * @param {(signal: AbortSignal) => Promise<R>} work
   * @returns {Promise<[result: R, steering: string[]]>}
   */
  async run(c, message, work) {
    const result = await runExchange(c, { message }, (signal) => {
      if (this.#steers) chooseSteering(c, this.#steers);
      return work(signal);
    });
    return [result, ops.steer({}).shown];
  }
}

/** @param {Delivery} message */
const isAnswered = ({ replyTo, type }) => !replyTo || type === "question";

/**
 * Serves a framework whose memory is a list of messages.
 * @template M, Input, Result
 * @param {Dialect<M> & {
 *   input(message: Delivery): Input,
 *   run(history: M[], input: Input, turn: { c: Context, message: Delivery, signal: AbortSignal, asker: Asker }):
 *     Promise<{ result: Result, messages: M[] }>,
 *   output(result: Result): unknown,
 *   fromOld?(stored: any): M[],
 * }} framework its `run` returns the whole conversation, including the new answer. `fromOld` reads the messages that an
 *   earlier release has stored.
 * @param {Options<Input, Result> & AskOption<any>} options
 */
export function serveChat(framework, options) {
  const { input = framework.input, output = framework.output } = options;
  const { fromOld = (stored) => stored } = framework;
  const conversations = new Conversations(options, async (stored) => ({
    entries: entriesOf(fromOld(withBytesRestored(stored)), framework),
  }));
  conversations.handle(async (c, message) => {
    const history = new History(c, framework, conversations.historyBytes);
    if (!conversations.answers(message)) return history.append([framework.fromText("user", quote(message))]);

    const asker = new Asker(c, message, options.ask);
    const [{ result, messages }, steering] = await conversations.run(c, message, async (signal) =>
      framework.run(history.read(), await input(message), { c, message, signal, asker }),
    );
    const answer = await output(result, message);
    if (isNothing(answer)) checkFinished(messages, framework);
    else c.reply(...contentOf(answer));
    history.update(messages, steering);
  });
}
