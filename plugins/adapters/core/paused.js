// An earlier release stored a graph's run in the agent's state while it waited for an answer. This module resumes those.

import { agent, HOST_AGENT_ID, MacpError, ops, Permanent } from "macp-host";
import { QUESTIONS } from "./carryover.js";
import { contentOf } from "./prompt.js";
import { Asker } from "./questions.js";

/** @import { Context, Delivery } from "macp-host" */
/** @import { AskOption } from "./questions.js" */

/**
 * @typedef {object} PausedRun
 * @property {Delivery} origin the message that started the run
 * @property {string} awaited the id of the latest message from the sender of `origin`, who awaits a reply to it
 * @property {string} key the key of the run's conversation
 * @property {(string | undefined)[]} known the ids of the messages that the conversation had before the run
 * @property {string[]} steering the urgent mail that a model has seen during the run
 * @property {unknown} thread the run's checkpoints
 * @property {string} interruptId
 * @property {string} asked
 */

/**
 * Returns the paused run whose question a message answers, if the message is from the agent that was asked.
 * @param {Context} c
 * @param {Delivery} message
 * @returns {PausedRun | undefined}
 */
export function runResumedBy(c, { replyTo, from }) {
  const run = replyTo && c.get(`${QUESTIONS}/${replyTo}`, { peek: true });
  return run && run.asked === from.agentId ? run : undefined;
}

/**
 * Asks the questions of a resumed run. The turn's message is an answer, so the host does not know who has started the
 * run, and this class keeps track of the message to which that sender awaits a reply.
 */
export class Resumption extends Asker {
  #origin;
  #reply;
  /**
   * The question that the reply answers, until the graph has asked it again.
   * @type {{ value: unknown } | undefined}
   */
  #answered;

  /**
   * @param {Context} c
   * @param {Delivery} reply
   * @param {PausedRun} paused
   * @param {AskOption<any>["ask"]} whom
   */
  constructor(c, reply, paused, whom) {
    super(c, paused.origin, whom);
    this.#origin = paused.origin;
    this.#reply = reply;
    this.paused = paused;
    this.isSenderCaller = c.caller === paused.origin.from.agentId;
    this.awaited = this.isSenderCaller ? reply.messageId : paused.awaited;
  }

  /**
   * Takes the run out of the state at once, so that no second reply resumes it while this turn waits.
   * @param {{ interrupts: { id?: string, value?: unknown }[] }[]} tasks the graph's unfinished tasks
   */
  begin(tasks) {
    if (tasks.length === 0) {
      throw new Permanent("the run cannot resume, since the graph no longer has the node that asked the question");
    }
    const question = tasks.flatMap(({ interrupts }) => interrupts).find(({ id }) => id === this.paused.interruptId);
    this.#answered = question && { value: question.value };
    ops.stateDelete({ key: `${QUESTIONS}/${this.#reply.replyTo}` });
    for (const text of this.paused.steering) ops.steer({ text });
  }

  /**
   * The node runs again, and the reply goes only to a question in the same words.
   * @override
   * @param {unknown} question
   * @param {string} action
   */
  askSync(question, action) {
    if (!this.#answered || JSON.stringify(question) !== JSON.stringify(this.#answered.value)) {
      return super.askSync(question, action);
    }
    this.#answered = undefined;
    return this.read(question, this.#reply);
  }

  /**
   * @override
   * @param {unknown} question
   * @param {Delivery} answer
   */
  read(question, answer) {
    if (!this.isSenderCaller && answer.from.agentId === this.#origin.from.agentId) this.awaited = answer.messageId;
    return super.read(question, answer);
  }

  /**
   * @override
   * @param {string} agentId
   */
  replyTo(agentId) {
    return agentId === this.#origin.from.agentId ? this.awaited : super.replyTo(agentId);
  }

  /**
   * Tells the run's sender of a failure that is not retried. The host tells only the sender of the reply.
   * @param {unknown} failure
   */
  tellOf(failure) {
    const { from, deliveryId } = this.#origin;
    const isUnanswered = failure instanceof MacpError && failure.reasonCode === "MACP_ERR_NO_ANSWER";
    if (!(failure instanceof Permanent || isUnanswered) || this.isSenderCaller) return;
    if (from.agentId === HOST_AGENT_ID) return;
    const [content, format] = contentOf({ agentId: agent.id, deliveryId, reason: "failed", error: failure.message });
    ops.sendDirect({
      destinationAgentId: from.agentId,
      type: "macp.failed",
      replyTo: this.awaited,
      content,
      ...format,
    });
  }
}
