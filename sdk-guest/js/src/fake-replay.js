// Runs a turn from `macp-host turns export` again, for ./testing.js.

import { AsyncLocalStorage } from "node:async_hooks";
import { readFileSync } from "node:fs";
import { handleMessages, handleRunEvents, handleTimer, handleTool } from "./calls.js";
import { MacpError } from "./errors.js";
import { link } from "./link.js";
import { describeRequest, Recording, targetOf } from "./fake-recording.js";
import { emptyResult, Turn } from "./fake-turns.js";

/** @import * as T from "./types.gen.js" */
/** @import { Call } from "./fake-recording.js" */

/** @type {Record<string, (input: any) => Promise<any>>} */
const EXPORTS = {
  on_messages: async (input) => (await handleMessages(input)).outcomes[0],
  on_timer: handleTimer,
  on_tool: handleTool,
  on_run_events: handleRunEvents,
};

/** @type {T.Error} */
const NO_RESULT = { reasonCode: "MACP_ERR_UNAVAILABLE", message: "the recorded call has no result", metadata: {} };

/** @type {AsyncLocalStorage<Replay>} */
const running = new AsyncLocalStorage();
/** @type {typeof fetch | undefined} */
let replayingFetch;

/** One replay of an exported turn. */
export class Replay {
  #path;
  #recording;
  #turn;
  /** @type {Map<string, Call>} */
  #questions = new Map();
  /**
   * The inputs of the questions and the direct sends.
   * @type {object[]}
   */
  #sent = [];
  /** @type {(error: Error) => void} */
  #fail = (error) => {
    throw error;
  };
  #pause = () => {};

  /** @param {string | URL} path */
  constructor(path) {
    this.#path = path;
    /** @type {{ format: string, agentId: string, config?: unknown, export: string, input: any, output?: unknown, calls?: Call[] }} */
    this.file = JSON.parse(readFileSync(path, "utf8"));
    if (this.file.format !== "macp.turn/1") {
      throw new Error(`${path} is not a file from "macp-host turns export" in the format macp.turn/1`);
    }
    this.#recording = new Recording(this.file.calls ?? []);
    this.#turn = new Turn({ conversation: {}, message: this.file.input.deliveries?.[0] });
  }

  /**
   * Has the file answer the `fetch` of `work` and of all that it starts, even after the turn has ended. The global stays
   * wrapped, since a client library may keep the `fetch` that it finds. Other code's requests pass through.
   * @template R
   * @param {() => R} work
   */
  withFetch(work) {
    if (globalThis.fetch !== replayingFetch) {
      const original = globalThis.fetch;
      replayingFetch = async (input, init) => {
        const replay = running.getStore();
        // An adapter answers its stand-in for a model by itself, so those requests are not recorded.
        const isStandIn = String(input).startsWith("https://stand-in.invalid/");
        return replay && !isStandIn ? replay.#fetch(new Request(input, init)) : original(input, init);
      };
      globalThis.fetch = replayingFetch;
    }
    return running.run(this, work);
  }

  /**
   * Calls the turn's export. Run it in the plugin's instance.
   * @param {(output: any) => import("./fake-turns.js").Result} commit
   * @param {string[]} stubbed the operations that the test answers itself
   */
  async run(commit, stubbed) {
    const callStub = link.call;
    link.call = (op, input) => (stubbed.includes(op) ? callStub(op, input) : this.#call(op, JSON.parse(input)));
    link.whenReady = (requestId) => this.#whenReady(requestId);
    /** @type {import("./fake-turns.js").Result} */
    const result = await new Promise((resolve, reject) => {
      this.#fail = reject;
      this.#pause = () => resolve({ ...emptyResult(), waiting: true });
      EXPORTS[this.file.export](this.file.input).then(commit).then(resolve, reject);
    });
    const { unused, differed } = this.#recording;
    /** @type {any[]} */
    const sent = [...this.#sent, ...result.sent.map((input) => this.#turn.readdress(input))];
    return { ...result, sent, unused, differed };
  }

  /**
   * @param {string} op
   * @param {any} input
   */
  #take(op, input) {
    const call = this.#recording.take(op, input);
    if (call) return call;
    const made = `${targetOf({ op, input })} ${JSON.stringify(input).slice(0, 500)}`;
    const error = new Error(`the plugin made a call that is not in ${this.#path}, or not that often: ${made}`);
    this.#fail(error); // the plugin may catch what is thrown
    throw error;
  }

  /**
   * Implements `link.call`.
   * @param {string} op
   * @param {any} input
   */
  #call(op, input) {
    if (op === "wait") return JSON.stringify({ ok: { readyRequestIds: input.requestIds ?? [], mail: false } });
    if (op === "answer") {
      const { answer, error = NO_RESULT } = this.#questions.get(input.requestId) ?? {};
      return JSON.stringify(answer ? { ok: { answer } } : { error });
    }
    const call = this.#take(op, input);
    const { result, error = NO_RESULT } = call;
    if (!result) return JSON.stringify({ error });
    if (op.startsWith("send_")) this.#sent.push({ ...input, messageId: result.messageId });
    if (op !== "ask") return JSON.stringify({ ok: result });
    const { messageId } = result;
    this.#questions.set(messageId, call);
    this.#sent.push(this.#turn.asSent(input, messageId));
    if (call.answer) this.#turn.noteAnswer(call.answer);
    return JSON.stringify({ ok: { requestId: messageId, messageId } });
  }

  /** @param {string} requestId */
  async #whenReady(requestId) {
    const question = this.#questions.get(requestId);
    if (!question || question.answer || question.error) return;
    // If the recorded handler has returned, something else has ended its wait, such as a timer.
    if (!this.file.output) setTimeout(this.#pause);
    await new Promise(() => {});
  }

  /** @param {Request} request */
  async #fetch(request) {
    const { signal } = request;
    signal.throwIfAborted();
    const { response, error } = this.#take("http_start", await describeRequest(request));
    const failure = new TypeError("fetch failed", { cause: new MacpError(error ?? NO_RESULT) });
    if (response) return toResponse(response, error && failure);
    if (error || !this.file.output) throw failure;
    // The recorded handler has aborted this request, or has returned without it.
    signal.throwIfAborted();
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    throw signal.reason;
  }
}

/**
 * @param {NonNullable<Call["response"]>} recorded
 * @param {Error} [failure] is thrown after the body, if that has broken off
 */
function toResponse({ status, headers, url = "", redirected = false, body = "", bodyBase64 }, failure) {
  const parts = [bodyBase64 ? Uint8Array.fromBase64(bodyBase64) : new TextEncoder().encode(body)];
  const stream = new ReadableStream({
    pull(controller) {
      const part = parts.shift();
      if (part) controller.enqueue(part);
      else if (failure) controller.error(failure);
      else controller.close();
    },
  });
  const response = new Response([204, 205, 304].includes(status) ? null : stream, { status, headers });
  return Object.defineProperties(response, { url: { value: url }, redirected: { value: redirected } });
}
