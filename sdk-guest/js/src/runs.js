import { newId } from "./id.js";
import { runEvents } from "./operations.gen.js";

/** @import * as T from "./types.gen.js" */
/** @import { Context } from "./context.js" */

/**
 * A message that a run's session has accepted. Its payload has keys in camelCase. `proposalId` is copied from the
 * payload.
 * @typedef {{ sender: string, messageType: string, messageId: string, payload: any, proposalId: string }} Said
 */

/** A run in which the plugin takes part. Each message that it sends is an effect of the handler. */
export class Run {
  #c;

  /**
   * @param {Context} c
   * @param {T.RunCall} call
   */
  constructor(c, { bootstrap, events, status }) {
    this.#c = c;
    this.bootstrap = bootstrap;
    /** The new events, oldest first. */
    this.events = events;
    /** The run's status now, which may be ahead of the events. */
    this.status = status;
    this.id = bootstrap.run.runId;
    this.participantId = bootstrap.participant.participantId;
    /**
     * The session's context.
     * @type {any}
     */
    this.inputs = bootstrap.session.context;
  }

  /** Whether the run takes no more messages: it has ended, or this handler has sent its Commitment. */
  get over() {
    return this.status !== "running";
  }

  /**
   * Returns the new messages of those types, or of any type if none is named.
   * There are none once the run is over, when it is too late to answer.
   * @param {string[]} messageTypes
   */
  new(...messageTypes) {
    return this.over ? [] : messagesIn(this.events, messageTypes);
  }

  /** Returns the new Proposals that can still be evaluated: none once there is a Vote. */
  proposals() {
    return this.new("Vote").length > 0 ? [] : this.new("Proposal");
  }

  /**
   * Returns the messages of those types since the start of the run, or of any type if none is named.
   * It stops at this call's last event, so a condition on the result first becomes true in exactly one call.
   * @param {string[]} messageTypes
   */
  all(...messageTypes) {
    const firstNewSeq = this.events[0]?.seq ?? Infinity;
    const earlier = [];
    let afterSeq = 0;
    while (afterSeq + 1 < firstNewSeq) {
      const page = runEvents({ runId: this.id, afterSeq, limit: Math.min(firstNewSeq - afterSeq - 1, 1000) });
      const older = page.events.filter(({ seq }) => seq < firstNewSeq);
      earlier.push(...messagesIn(older, messageTypes));
      if (!page.more) break;
      afterSeq = page.events.at(-1)?.seq ?? afterSeq;
    }
    return [...earlier, ...messagesIn(this.events, messageTypes)];
  }

  /**
   * Sends a message of any type.
   * @param {string} messageType
   * @param {object} payload
   */
  send(messageType, payload) {
    this.#c.do("run_send", { runId: this.id, from: this.participantId, messageType, payload });
    if (messageType === "Commitment") this.status = "completed";
  }

  /**
   * @param {string} proposalId
   * @param {"APPROVE" | "REVIEW" | "BLOCK" | "REJECT"} recommendation
   * @param {number} confidence from 0 to 1
   * @param {string} reason
   */
  evaluate(proposalId, recommendation, confidence, reason) {
    this.send("Evaluation", { proposalId, recommendation, confidence, reason });
  }

  /**
   * @param {string} proposalId
   * @param {"low" | "medium" | "high" | "critical"} severity
   * @param {string} reason
   */
  object(proposalId, severity, reason) {
    this.send("Objection", { proposalId, severity, reason });
  }

  /**
   * @param {string} proposalId
   * @param {"APPROVE" | "REJECT" | "ABSTAIN"} vote
   * @param {string} reason
   */
  vote(proposalId, vote, reason) {
    this.send("Vote", { proposalId, vote, reason });
  }

  /**
   * Ends the run with a Commitment, and fills in the session's versions.
   * @param {string} action
   * @param {boolean} positive
   * @param {string} reason
   */
  commit(action, positive, reason) {
    const { modeVersion, configurationVersion, policyVersion } = this.bootstrap.execution;
    const authorityScope = this.bootstrap.participant.role || "session";
    this.send("Commitment", {
      commitmentId: newId(),
      action,
      outcomePositive: positive,
      reason,
      authorityScope,
      modeVersion,
      configurationVersion,
      policyVersion,
    });
  }
}

/**
 * Returns the accepted messages among the events: those of the given types, or all if there is no type.
 * @param {T.RunEvent[]} events
 * @param {string[]} messageTypes
 * @returns {Said[]}
 */
export function messagesIn(events, messageTypes) {
  return events.flatMap(({ type, data }) => {
    if (type !== "message.received") return [];
    const { sender, messageType, messageId, payload } = /** @type {Said} */ (data);
    if (messageTypes.length > 0 && !messageTypes.includes(messageType)) return [];
    // Contribute has no schema, so the log wraps it.
    return {
      sender,
      messageType,
      messageId,
      payload: messageType === "Contribute" ? payload.json : payload,
      proposalId: payload?.proposalId ?? "",
    };
  });
}
