import { ReadableStream } from "web-streams-polyfill";
import { MacpError } from "../src/errors.js";
import { call } from "../src/link.js";
import { Request, Response } from "./bodies.js";
import { pendingRequests } from "./loop.js";

/** One request that the host makes for the plugin, from its start until it ends, fails or is cancelled. */
class Transfer {
  #id;
  #signal;
  #open = true;
  #wake = () => {};
  #onAbort = () => this.cancel();

  /**
   * @param {Request} request
   * @param {Uint8Array} body
   */
  constructor(request, body) {
    this.#signal = request.signal;
    this.#signal.throwIfAborted();
    this.#id = callHTTP("http_start", {
      method: request.method,
      url: request.url,
      headers: Object.fromEntries(request.headers),
      bodyBase64: body.toBase64(),
      redirect: request.redirect === "follow" ? "follow" : "manual",
    }).requestId;
    this.#signal.addEventListener("abort", this.#onAbort);
  }

  /** Waits for the next part of the response, and returns it. */
  async read() {
    if (this.#open) {
      await new Promise((resolve) => {
        this.#wake = () => {
          pendingRequests.delete(this.#id);
          resolve(undefined);
        };
        pendingRequests.set(this.#id, { wake: this.#wake, end: () => this.#close() });
      });
    }
    this.#signal.throwIfAborted();
    if (!this.#open) throw new TypeError("the request ended before its body was read");
    let done = true;
    try {
      const part = callHTTP("http_read", { requestId: this.#id });
      done = part.done;
      return { ...part, bytes: Uint8Array.fromBase64(part.bodyBase64 ?? "") };
    } finally {
      if (done) this.#close();
    }
  }

  cancel() {
    try {
      if (this.#open) call("http_cancel", { requestId: this.#id });
    } catch {
      // The host already ended the request, when the call that started it returned.
    }
    this.#close();
  }

  #close() {
    this.#open = false;
    this.#signal.removeEventListener("abort", this.#onAbort);
    this.#wake();
  }
}

/**
 * Calls an HTTP operation. It fails as fetch does, with a TypeError, whose cause is the host's refusal.
 * @param {string} op
 * @param {object} input
 */
function callHTTP(op, input) {
  try {
    return call(op, input);
  } catch (cause) {
    const error = new TypeError("fetch failed", { cause });
    // Libraries that retry, as LangChain does for minutes, use the status to tell that a retry cannot help.
    if (cause instanceof MacpError && cause.reasonCode === "MACP_ERR_FORBIDDEN") Object.assign(error, { status: 403 });
    throw error;
  }
}

/** @param {ConstructorParameters<typeof Request>} args */
export async function fetch(...args) {
  const request = new Request(...args);
  const transfer = new Transfer(request, await request.bytes());
  let head = await transfer.read();
  while (!head.status) head = await transfer.read();
  if (request.redirect === "error" && [301, 302, 303, 307, 308].includes(head.status)) {
    transfer.cancel();
    throw new TypeError("fetch failed: the response is a redirect");
  }
  const { status, headers, url, redirected = false, bytes, done } = head;
  const content = done ? bytes : streamOf(transfer, bytes);
  return Object.assign(new Response(content, { status, headers }), { url, redirected });
}

/**
 * @param {Transfer} transfer
 * @param {Uint8Array} first
 */
function streamOf(transfer, first) {
  return new ReadableStream({
    start(controller) {
      if (first.length) controller.enqueue(first);
    },
    async pull(controller) {
      let part = await transfer.read();
      while (!part.done && !part.bytes.length) part = await transfer.read();
      if (part.bytes.length) controller.enqueue(part.bytes);
      if (part.done) controller.close();
    },
    cancel: () => transfer.cancel(),
  });
}
