// A framework's questions and requests for approval, as the host's `ask`.

import { HOST_AGENT_ID, ops, Permanent } from "macp-host";
import { clip, contentOf, isNothing, parseOr } from "./prompt.js";

/** @import { Context, Delivery } from "macp-host" */

/**
 * @template Question
 * @typedef {object} AskOption
 * @property {(question: Question, message: Delivery) => string} [ask] Names the agent that answers a question. By
 *   default that is the sender of the message.
 */

/**
 * The question about a tool call that needs approval.
 * @typedef {{ tool: string, arguments: unknown, reason?: string }} ApprovalRequest
 */

/** At up to 3 bytes a character, this stays within the host's limit on `approvalOf`. */
export const MAX_ACTION_LENGTH = 300;

/** Asks the questions of one message's work. */
export class Asker {
  #c;
  #origin;
  #whom;
  /**
   * The latest answer. Whoever has sent it may be waiting for a reply to it.
   * @type {Delivery | undefined}
   */
  #lastAnswer;
  /**
   * Settles when the sender has answered all that it was asked so far.
   * @type {Promise<unknown>}
   */
  #senderIsFree = Promise.resolve();

  /**
   * @param {Context} c
   * @param {Delivery} origin the message that started the work
   * @param {AskOption<any>["ask"]} whom
   */
  constructor(c, origin, whom = () => origin.from.agentId) {
    this.#c = c;
    this.#origin = origin;
    this.#whom = whom;
  }

  /**
   * Resolves to the answer, while other work goes on.
   * @param {unknown} question
   * @param {string} action what the question is about, in words that a replay repeats
   */
  async ask(question, action) {
    const { agentId, content, ...options } = this.#inputFor(question, action);
    const send = async () => this.read(question, await this.#c.ask(agentId, content, options));
    if (agentId !== this.#c.caller) return send();
    // The sender gets one question at a time, since it awaits one reply to each of its messages.
    const answered = this.#senderIsFree.then(send);
    this.#senderIsFree = answered.catch(() => {});
    return answered;
  }

  /**
   * Returns the answer, and no other code runs meanwhile.
   * @param {unknown} question
   * @param {string} action
   */
  askSync(question, action) {
    const { requestId } = ops.ask(this.#inputFor(question, action));
    return this.read(question, ops.answer({ requestId }).answer);
  }

  /**
   * Asks whether a tool may be called. Anything but a clear yes is a no, whose reason is for the model.
   * @param {ApprovalRequest} request
   * @returns {Promise<{ approved: boolean, reason?: string }>}
   */
  async approve(request) {
    const answer = await this.ask(request, request.tool);
    const text = typeof answer === "string" ? answer : JSON.stringify(answer);
    return isYes(text) ? { approved: true } : { approved: false, reason: `The call was not approved: ${clip(text)}` };
  }

  /**
   * Returns the value in an answer, which is parsed if it or its question is JSON.
   * @protected
   * @param {unknown} question
   * @param {Delivery} answer
   * @returns {unknown}
   */
  read(question, answer) {
    this.#lastAnswer = answer;
    const inJSON = typeof question !== "string" || question === "" || answer.contentType === "application/json";
    return inJSON ? parseOr(answer.content, answer.content) : answer.content;
  }

  /**
   * Returns the message to which a question replies. For the sender of the turn's message, the host knows that.
   * @protected
   * @param {string} agentId
   */
  replyTo(agentId) {
    const isAwaited = agentId !== this.#c.caller && agentId === this.#lastAnswer?.from.agentId;
    return isAwaited ? this.#lastAnswer?.messageId : undefined;
  }

  /**
   * @param {unknown} question
   * @param {string} action
   */
  #inputFor(question, action) {
    const agentId = this.#whom(question, this.#origin);
    if (agentId === HOST_AGENT_ID) {
      throw new Permanent('there is a question, and the message came from the host; give serve an "ask" option');
    }
    const [content, format] = contentOf(isNothing(question) ? null : question);
    return { agentId, content, ...format, replyTo: this.replyTo(agentId), approvalOf: clip(action, MAX_ACTION_LENGTH) };
  }
}

/** @param {string} answer */
function isYes(answer) {
  const text = answer.trim().toLowerCase().replace(/\.$/, "");
  return /^(yes|y|approved?|true|ok)$/.test(text) || parseOr(text, null)?.approved === true;
}
