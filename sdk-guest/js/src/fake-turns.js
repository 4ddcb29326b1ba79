// The turns of ./testing.js, and their questions. A real host ends a waiting turn's call and replays it later.
// Here the handler's promise simply stays pending.

import { AsyncLocalStorage } from "node:async_hooks";
import { MacpError } from "./errors.js";
import { handlers } from "./handlers.js";
import { newId } from "./id.js";

/** @import * as T from "./types.gen.js" */

/**
 * Answers a question at once. To fail the question, it throws; to let its time run out, it returns nothing.
 * @typedef {(question: T.AskInput) => string | undefined | Promise<string | undefined>} Answerer
 */

/**
 * What a handler did. If `waiting` is set, the handler awaits an answer, and only its questions are in `sent`.
 * @typedef {Partial<T.Outcome> & { effects: T.Effect[], said: import("./runs.js").Said[], sent: any[],
 *   waiting?: boolean }} Result
 */

/**
 * @typedef {object} Question
 * @property {Turn} turn
 * @property {string} agentId who was asked
 * @property {(value?: unknown) => void} [wake]
 * @property {T.Delivery | MacpError} [result]
 */

// A test may mock the timers.
const { setTimeout } = globalThis;

/** One handler's work, from its call to its outcome. */
export class Turn {
  /**
   * The questions that the test has yet to be shown.
   * @type {object[]}
   */
  asked = [];
  /** @type {Set<string>} */
  openQuestions = new Set();
  unnamedKeys = 0;
  result = Promise.resolve(emptyResult());
  #pause = () => {};

  /** @param {{ conversation: T.Conversation, message?: T.Delivery, canAsk?: boolean }} origin */
  constructor({ conversation, message, canAsk = false }) {
    this.id = message?.messageId ?? newId();
    this.conversation = conversation;
    this.message = message;
    this.canAsk = canAsk;
    /** The message to which the sender awaits a reply: its first one, or its latest answer. */
    this.replyTo = message?.messageId;
  }

  /**
   * Resolves when the handler has ended, or waits for the test to deliver an answer.
   * @returns {Promise<Result>}
   */
  async next() {
    /** @type {Promise<Result>} */
    const paused = new Promise((resolve) => {
      this.#pause = () => resolve({ ...emptyResult(), waiting: true });
    });
    const result = await Promise.race([this.result, paused]);
    return { ...result, sent: [...this.asked.splice(0), ...result.sent.map((input) => this.readdress(input))] };
  }

  /** Gives the handler's parallel work the time to ask its questions too, and then lets `next` resolve. */
  pauseSoon() {
    setTimeout(() => this.openQuestions.size > 0 && this.#pause());
  }

  /**
   * Returns a question in the form of the input of send_direct.
   * @param {T.AskInput} input
   * @param {string} messageId
   */
  asSent({ agentId, ...draft }, messageId) {
    const replyTo = agentId === this.message?.from.agentId ? { replyTo: this.replyTo } : {};
    return { type: "question", ...replyTo, ...draft, destinationAgentId: agentId, messageId };
  }

  /** @param {T.Delivery} answer */
  noteAnswer({ from, messageId }) {
    if (from.agentId === this.message?.from.agentId) this.replyTo = messageId;
  }

  /**
   * Makes a reply to the turn's message a reply to the sender's latest answer, as the host does.
   * @param {T.SendDirectInput} input
   */
  readdress(input) {
    const { messageId, from } = this.message ?? {};
    const isReply = messageId && input.replyTo === messageId && input.destinationAgentId === from?.agentId;
    return isReply ? { ...input, replyTo: this.replyTo } : input;
  }
}

/** The turns of one test host. */
export class TestTurns {
  /** @type {AsyncLocalStorage<Turn>} */
  #running = new AsyncLocalStorage();
  /** The turn that code sees when it runs outside any handler. */
  #latest = new Turn({ conversation: {} });
  /** @type {Map<string, Question>} */
  #questions = new Map();
  /** @type {Map<string, string>} */
  #keys = new Map();
  #answerer;

  /** @param {Answerer} [answerer] */
  constructor(answerer) {
    this.#answerer = answerer;
  }

  get current() {
    return this.#running.getStore() ?? this.#latest;
  }

  /**
   * Calls `work` as a new turn.
   * @template R
   * @param {ConstructorParameters<typeof Turn>[0]} origin
   * @param {() => R} work
   */
  start(origin, work) {
    this.#latest = new Turn(origin);
    return this.#running.run(this.#latest, work);
  }

  /**
   * Runs the turn of a message or a timer until it ends or waits.
   * @param {ConstructorParameters<typeof Turn>[0]} origin
   * @param {() => Promise<Result>} work
   */
  run(origin, work) {
    return this.start({ ...origin, canAsk: true }, () => {
      const turn = this.current;
      turn.result = work().finally(() => turn.openQuestions.clear());
      return turn.next();
    });
  }

  /**
   * Gives a message to the question that it answers, and resumes that turn. It returns undefined for any other message.
   * @param {T.Delivery} message
   * @returns {Promise<Result> | Result | undefined}
   */
  resume(message) {
    const { replyTo = "", from, type, content } = message;
    const question = this.#questions.get(replyTo);
    if (question?.agentId !== from.agentId) return undefined;
    const { turn } = question;
    if (!turn.openQuestions.has(replyTo)) return { ...emptyResult(), error: "the question is no longer open" };
    this.#latest = turn;
    if (type === "macp.failed") this.#fail(replyTo, "failed", content);
    else this.#close(replyTo, message);
    turn.pauseSoon();
    return turn.next();
  }

  /**
   * Implements `link.whenReady`.
   * @param {string} id
   */
  async whenReady(id) {
    const question = this.#questions.get(id);
    if (!question || question.result) return; // a test may have its own `ask` among the operations
    const { context } = handlers;
    if (!this.#answerer) question.turn.pauseSoon();
    await new Promise((resolve) => {
      question.wake = resolve;
    });
    handlers.context = context; // other handlers may have run meanwhile
  }

  /** @type {Record<string, (input: any) => unknown>} */
  operations = {
    ask: (input) => this.#ask(input),
    answer: ({ requestId }) => {
      const { result } = this.#find(requestId);
      if (!result) throw new Error('ops.answer cannot wait in a test; use c.ask, or give testHost an "answer"');
      if (result instanceof MacpError) throw result;
      return { answer: result };
    },
    wait: ({ requestIds = [] }) => ({
      readyRequestIds: requestIds.filter((/** @type {string} */ id) => this.#find(id).result),
      mail: false,
    }),
    idempotency_key: ({ name }) => {
      const turn = this.current;
      if (!name) turn.unnamedKeys++;
      const identity = JSON.stringify([turn.id, name || turn.unnamedKeys]);
      if (!this.#keys.has(identity)) this.#keys.set(identity, newId());
      return { key: this.#keys.get(identity) };
    },
  };

  /** @param {T.AskInput} input */
  #ask(input) {
    const turn = this.current;
    if (!turn.canAsk) {
      const message = "only the turn of a message or a timer can ask";
      throw new MacpError({ reasonCode: "MACP_ERR_WRONG_STATE", message, metadata: {} });
    }
    const { agentId } = input;
    const messageId = newId();
    this.#questions.set(messageId, { turn, agentId });
    turn.openQuestions.add(messageId);
    turn.asked.push(turn.asSent(input, messageId));
    if (this.#answerer) void this.#answerAtOnce(messageId, input);
    return { requestId: messageId, messageId };
  }

  /**
   * @param {string} id
   * @param {T.AskInput} input
   */
  async #answerAtOnce(id, input) {
    try {
      const answer = this.#answerer?.(input);
      const content = answer instanceof Promise ? await answer : answer;
      if (content === undefined) this.#fail(id, "timeout", "the time ran out");
      else this.#close(id, newDelivery({ from: { agentId: input.agentId }, replyTo: id, content }));
    } catch (error) {
      this.#fail(id, "failed", String(error));
    }
  }

  /**
   * @param {string} id
   * @param {string} reason
   * @param {string} cause
   */
  #fail(id, reason, cause) {
    const { agentId } = this.#find(id);
    const message = `${agentId} gave no answer: ${cause}`;
    const metadata = { reason, agentId, messageId: id };
    this.#close(id, new MacpError({ reasonCode: "MACP_ERR_NO_ANSWER", message, metadata }));
  }

  /**
   * @param {string} id
   * @param {T.Delivery | MacpError} result
   */
  #close(id, result) {
    const question = this.#find(id);
    const { turn } = question;
    if (!turn.openQuestions.delete(id)) return; // the turn has ended
    if (!(result instanceof MacpError)) turn.noteAnswer(result);
    question.result = result;
    question.wake?.();
  }

  /** @param {string} requestId */
  #find(requestId) {
    const question = this.#questions.get(requestId);
    if (question) return question;
    const message = `there is no open request "${requestId}"`;
    throw new MacpError({ reasonCode: "MACP_ERR_NOT_FOUND", message, metadata: { requestId } });
  }
}

/** @returns {Result} */
export const emptyResult = () => ({ effects: [], said: [], sent: [] });

/**
 * Fills in the fields that a test has left out of a message.
 * @param {object} message
 */
export function newDelivery(message) {
  const defaults = {
    deliveryId: newId(),
    messageId: newId(),
    from: { agentId: "tester" },
    type: "",
    priority: 0,
    channelId: null,
    attempt: 1,
  };
  return /** @type {T.Delivery} */ ({ ...defaults, ...message });
}
