import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("./types.js").Bootstrap} Bootstrap */
/** @typedef {import("./types.js").Fields} Fields */
/** @typedef {import("./types.js").Message} Message */
/** @typedef {import("./types.js").Receipt} Receipt */
/** @typedef {import("./types.js").RunEvent} RunEvent */
/** @typedef {import("./types.js").RunRecord} RunRecord */
/** @typedef {import("./types.js").Said} Said */

const pageSize = 200;
const maxWaitMs = 60_000;

/**
 * Reads the bootstrap file at `path`, or else the file that MACP_BOOTSTRAP_FILE names.
 * @param {string} [path]
 * @returns {Bootstrap}
 */
export function loadBootstrap(path = process.env.MACP_BOOTSTRAP_FILE) {
  if (!path) throw new Error("MACP_BOOTSTRAP_FILE is not set; the host sets it when it starts a worker");
  try {
    const ctx = JSON.parse(readFileSync(path, "utf8"));
    const missing = ["run", "participant", "runtime", "execution", "session", "agent"].find(
      (section) => !ctx?.[section],
    );
    if (missing) throw new Error(`it has no '${missing}'`);
    return ctx;
  } catch (error) {
    throw new Error(`cannot use the bootstrap file ${path}: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
}

/**
 * Builds a run's messages. Each gets its id here, so the run accepts it once however often it is sent.
 * Recipients are for information only: every participant sees every message.
 */
export class MacpMessageBuilder {
  /**
   * @param {string} runId
   * @param {string} participantId
   * @param {string} framework
   * @param {string} agentId
   */
  constructor(runId, participantId, framework, agentId) {
    this.runId = runId;
    this.participantId = participantId;
    this.framework = framework;
    this.agentId = agentId;
  }

  /** @param {Bootstrap} ctx */
  static of(ctx) {
    return new MacpMessageBuilder(
      ctx.run.runId,
      ctx.participant.participantId,
      ctx.agent.framework,
      ctx.participant.agentId,
    );
  }

  /**
   * Builds a message of any type. The payload's keys are in camelCase or snake_case.
   * @param {string} messageType
   * @param {Fields} payload
   * @param {string[]} [recipients]
   * @returns {Message}
   */
  message(messageType, payload, recipients = []) {
    const metadata = { framework: this.framework, agentRef: this.agentId };
    return { messageId: randomUUID(), from: this.participantId, to: recipients, messageType, payload, metadata };
  }

  /**
   * Recommends APPROVE, REVIEW, BLOCK or REJECT, with a confidence from 0 to 1.
   * @param {string} proposalId
   * @param {string} recommendation
   * @param {number} confidence
   * @param {string} reason
   * @param {string[]} [recipients]
   */
  evaluation(proposalId, recommendation, confidence, reason, recipients) {
    return this.message("Evaluation", { proposalId, recommendation, confidence, reason }, recipients);
  }

  /**
   * Objects with a severity of low, medium, high or critical.
   * @param {string} proposalId
   * @param {string} severity
   * @param {string} reason
   * @param {string[]} [recipients]
   */
  objection(proposalId, severity, reason, recipients) {
    return this.message("Objection", { proposalId, severity, reason }, recipients);
  }

  /**
   * Casts APPROVE, REJECT or ABSTAIN.
   * @param {string} proposalId
   * @param {string} vote
   * @param {string} reason
   * @param {string[]} [recipients]
   */
  vote(proposalId, vote, reason, recipients) {
    return this.message("Vote", { proposalId, vote, reason }, recipients);
  }

  /**
   * Ends the run. The session's versions come from `ctx`.
   * @param {Bootstrap} ctx
   * @param {string} action
   * @param {boolean} positive
   * @param {string} reason
   * @param {string[]} [recipients]
   */
  commitment(ctx, action, positive, reason, recipients) {
    const { modeVersion, configurationVersion, policyVersion } = ctx.execution;
    const session = {
      authorityScope: ctx.participant.role || "session",
      modeVersion,
      configurationVersion,
      policyVersion,
    };
    return this.message(
      "Commitment",
      { commitmentId: randomUUID(), action, outcomePositive: positive, reason, ...session },
      recipients,
    );
  }

  /**
   * Tells the others something, with no effect on the session. They get `data` in base64.
   * @param {string} signalType
   * @param {string} [data]
   * @param {number} [confidence]
   * @param {string[]} [recipients]
   */
  signal(signalType, data = "", confidence = 0, recipients) {
    return this.message("Signal", { signalType, data, confidence }, recipients);
  }
}

/** A failed request, with the host's error code. If there was no reply, `status` is 0 and `code` is UNREACHABLE. */
export class ControlPlaneError extends Error {
  /**
   * @param {number} status
   * @param {string} code
   * @param {string} message
   * @param {Fields} [metadata]
   */
  constructor(status, code, message, metadata = {}) {
    super(`${code}: ${message}`);
    this.name = "ControlPlaneError";
    this.status = status;
    this.code = code;
    this.metadata = metadata;
  }

  /** Whether the run is over, or has moved on to voting. */
  get tooLate() {
    return Boolean(this.metadata.late);
  }
}

/**
 * Reads and writes the worker's run over HTTP. Connection errors, timeouts and 5xx are retried for `retryMs`.
 * Any failure throws a ControlPlaneError.
 */
export class ControlPlaneClient {
  #ctx;
  #retryMs;

  /**
   * @param {Bootstrap} ctx
   * @param {{retryMs?: number}} [options]
   */
  constructor(ctx, { retryMs = 30_000 } = {}) {
    this.#ctx = ctx;
    this.#retryMs = retryMs;
  }

  /** @returns {Promise<RunRecord>} */
  getRun() {
    return this.#request("");
  }

  /**
   * Returns the events after `afterSeq`. If there are none and the run goes on, it waits for up to `waitMs`.
   * @param {number} [afterSeq]
   * @param {{limit?: number, waitMs?: number}} [options]
   * @returns {Promise<RunEvent[]>}
   */
  getEvents(afterSeq = 0, { limit = pageSize, waitMs = 0 } = {}) {
    return this.#request(`/events?afterSeq=${afterSeq}&limit=${limit}&waitMs=${waitMs}`, undefined, waitMs);
  }

  /**
   * Sends a message. It needs an id for retries to be safe, and the builder gives it one.
   * @param {Message} message
   * @returns {Promise<Receipt>}
   */
  async sendMessage(message) {
    if (!message.messageId) throw new TypeError("the message has no messageId; make it with MacpMessageBuilder");
    return this.#request("/messages", JSON.stringify(message));
  }

  /**
   * Like sendMessage, but returns false if the run is over or has moved on to voting.
   * @param {Message} message
   */
  async sendUnlessLate(message) {
    try {
      await this.sendMessage(message);
      return true;
    } catch (error) {
      if (error instanceof ControlPlaneError && error.tooLate) return false;
      throw error;
    }
  }

  /**
   * Returns the messages so far of those types, or of any type if none is named.
   * @param {string[]} [messageTypes]
   */
  async history(messageTypes = []) {
    const all = [];
    for await (const said of this.messages(messageTypes, { timeoutMs: 0 })) all.push(said);
    return all;
  }

  /**
   * Yields the history, and then each message as it comes. It ends with the run, or after `timeoutMs`.
   * @param {string[]} [messageTypes]
   * @param {{timeoutMs?: number}} [options]
   * @returns {AsyncGenerator<Said, void>}
   */
  async *messages(messageTypes = [], { timeoutMs = Infinity } = {}) {
    for await (const events of this.#batches(timeoutMs)) yield* messagesIn(events, messageTypes);
  }

  /**
   * Yields each Proposal that has no Evaluation or Objection from this participant, until voting begins or the run
   * ends. The answers are read from the run's log, so a worker that is launched again does not repeat itself.
   * @returns {AsyncGenerator<Said, void>}
   */
  async *proposals() {
    for await (const events of this.#batches(Infinity)) {
      if (endsRun(events) || messagesIn(events, ["Vote"]).length > 0) return;
      const mine = messagesIn(events, ["Evaluation", "Objection"]).filter(
        (said) => said.sender === this.#ctx.participant.participantId,
      );
      const answered = new Set(mine.map((said) => said.proposalId));
      yield* messagesIn(events, ["Proposal"]).filter((said) => !answered.has(said.proposalId));
    }
  }

  /**
   * Yields the run's events in batches. Each batch reaches the end of the log, so a message always comes together
   * with the answers that it already has.
   * @param {number} timeoutMs
   */
  async *#batches(timeoutMs) {
    const deadline = performance.now() + timeoutMs;
    let after = 0;
    for (;;) {
      const waitMs = Math.ceil(Math.max(0, Math.min(deadline - performance.now(), maxWaitMs)));
      let page = await this.getEvents(after, { waitMs });
      const events = [...page];
      while (page.length === pageSize) {
        page = await this.getEvents(page[pageSize - 1].seq);
        events.push(...page);
      }
      after = events.at(-1)?.seq ?? after;
      yield events;
      if (endsRun(events) || waitMs === 0) return;
    }
  }

  /**
   * @param {string} path
   * @param {string} [body]
   */
  async #request(path, body, waitMs = 0) {
    const { baseUrl, apiKey = "", timeoutMs } = this.#ctx.runtime;
    const url = new URL(`${baseUrl.replace(/\/+$/, "")}/runs/${this.#ctx.run.runId}${path}`);
    let deadline = Infinity; // counted from the first failure
    let pauseMs = 50;
    for (;;) {
      const { status, reply } = await requestOnce(url, apiKey, body, timeoutMs + waitMs);
      if (status >= 200 && status < 300) return JSON.parse(reply);
      deadline = Math.min(deadline, performance.now() + this.#retryMs);
      const retryable = status === 0 || status >= 500;
      if (!retryable || performance.now() >= deadline) throw errorFrom(status, reply);
      await sleep(pauseMs);
      pauseMs = Math.min(pauseMs * 2, 2000);
    }
  }
}

/**
 * Makes one request. node:http follows no redirect, and with `agent: false` it uses no proxy, so the key goes only to
 * the host.
 * @param {URL} url
 * @param {string} key
 * @param {string | undefined} body
 * @param {number} timeoutMs
 * @returns {Promise<{status: number, reply: string}>} With no reply, the status is 0.
 */
function requestOnce(url, key, body, timeoutMs) {
  return new Promise((resolve) => {
    const fail = (/** @type {Error} */ error) =>
      resolve({ status: 0, reply: `no reply from ${url.origin}: ${error.message}` });
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const transport = url.protocol === "https:" ? https : http;
    const request = transport.request(url, {
      method: body ? "POST" : "GET",
      headers,
      agent: false,
      timeout: timeoutMs,
    });
    request.on("response", (response) =>
      text(response).then((reply) => resolve({ status: response.statusCode ?? 0, reply }), fail),
    );
    request.on("timeout", () => request.destroy(new Error("timed out")));
    request.on("error", fail);
    request.end(body);
  });
}

/**
 * @param {number} status
 * @param {string} reply
 */
function errorFrom(status, reply) {
  try {
    const { errorCode, message, metadata } = JSON.parse(reply);
    if (errorCode) return new ControlPlaneError(status, errorCode, message, metadata);
  } catch {
    // The reply is not JSON, so it is not from the host.
  }
  return new ControlPlaneError(status, status ? `HTTP_${status}` : "UNREACHABLE", reply.slice(0, 200).trim());
}

/** @param {RunEvent[]} events */
function endsRun(events) {
  return events.some(({ type }) => ["run.completed", "run.failed", "run.cancelled"].includes(type));
}

/**
 * @param {RunEvent[]} events
 * @param {string[]} messageTypes
 * @returns {Said[]}
 */
function messagesIn(events, messageTypes) {
  return events
    .filter(
      ({ type, data }) =>
        type === "message.received" && (messageTypes.length === 0 || messageTypes.includes(data.messageType)),
    )
    .map(({ data: { sender, messageType, messageId, payload } }) => ({
      sender,
      messageType,
      messageId,
      // A Contribute has no schema, so events show it in an envelope.
      payload: messageType === "Contribute" ? payload.json : payload,
      proposalId: payload.proposalId ?? "",
    }));
}
