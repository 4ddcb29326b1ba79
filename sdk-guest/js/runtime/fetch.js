import { ReadableStream } from "web-streams-polyfill";
import { MacpError } from "../src/errors.js";
import { call } from "../src/link.js";
import { Request, Response } from "./bodies.js";
import { awaited } from "./loop.js";

/** One request at the host, from its start until it ends, fails or is cancelled. */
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
    this.#id = operate("http_start", {
      method: request.method,
      url: request.url,
      headers: Object.fromEntries(request.headers),
      bodyBase64: body.toBase64(),
      redirect: request.redirect === "follow" ? "follow" : "manual",
    }).requestId;
    this.#signal.addEventListener("abort", this.#onAbort);
  }

  /** Waits for news, and returns it. */
  async read() {
    if (this.#open) {
      await new Promise((resolve) => {
        this.#wake = () => resolve(awaited.delete(this.#id));
        awaited.set(this.#id, { wake: this.#wake, end: () => this.#close() });
      });
    }
    this.#signal.throwIfAborted();
    if (!this.#open) throw new TypeError("the request ended before its body was read");
    let done = true;
    try {
      const news = operate("http_read", { requestId: this.#id });
      done = news.done;
      return { ...news, bytes: Uint8Array.fromBase64(news.bodyBase64 ?? "") };
    } finally {
      if (done) this.#close();
    }
  }

  cancel() {
    try {
      if (this.#open) call("http_cancel", { requestId: this.#id });
    } catch {
      // It ended with the call that started it.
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
 * Fails as fetch does, with a TypeError, whose cause is the host's refusal.
 * @param {string} op
 * @param {object} input
 */
function operate(op, input) {
  try {
    return call(op, input);
  } catch (cause) {
    // Libraries that retry, as LangChain does for minutes, go by the status to tell what is hopeless.
    const lasting = cause instanceof MacpError && cause.reasonCode === "MACP_ERR_FORBIDDEN";
    throw Object.assign(new TypeError("fetch failed", { cause }), lasting && { status: 403 });
  }
}

/** @param {ConstructorParameters<typeof Request>} args */
export async function fetch(...args) {
  const request = new Request(...args);
  const transfer = new Transfer(request, await request.bytes());
  let head;
  do head = await transfer.read();
  while (!head.status);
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
    start: (controller) => void (first.length && controller.enqueue(first)),
    async pull(controller) {
      let news;
      do news = await transfer.read();
      while (!news.done && !news.bytes.length);
      if (news.bytes.length) controller.enqueue(news.bytes);
      if (news.done) controller.close();
    },
    cancel: () => transfer.cancel(),
  });
}
