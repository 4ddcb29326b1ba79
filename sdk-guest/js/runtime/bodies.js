// Request and Response.

import { ReadableStream } from "web-streams-polyfill";
import { Blob, contentOf } from "./blob.js";
import { AbortSignal } from "./events.js";
import { decodeForm, encodeForm, FormData } from "./form.js";
import { Headers } from "./headers.js";
import { bytesOf, concat, isBytes, TextDecoder, TextEncoder } from "./text.js";

/**
 * @typedef {string | URLSearchParams | Blob | FormData | ArrayBuffer | ArrayBufferView | ReadableStream<Uint8Array> |
 *   null | undefined} Content
 */

class Body {
  /** @type {Uint8Array | ReadableStream<Uint8Array> | null} */
  #content = null;
  bodyUsed = false;

  /**
   * @param {Content} content
   * @param {any} headers
   */
  constructor(content, headers) {
    this.headers = new Headers(headers);
    if (content instanceof ReadableStream) {
      this.#content = content;
    } else if (content instanceof Blob || content instanceof FormData) {
      const blob = content instanceof Blob ? content : encodeForm(content);
      this.#content = contentOf(blob).slice();
      if (blob.type && !this.headers.has("content-type")) this.headers.set("content-type", blob.type);
    } else if (isBytes(content)) {
      this.#content = bytesOf(content).slice();
    } else if (content !== null && content !== undefined) {
      this.#content = new TextEncoder().encode(String(content));
      const type = content instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
      if (!this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
    }
  }

  /** Streams are slow in this engine, so the content becomes a stream only when this getter is used. */
  get body() {
    if (this.#content instanceof Uint8Array) this.#content = ReadableStream.from([this.#content]);
    return this.#content;
  }

  /** @protected */
  copyContent() {
    if (this.bodyUsed) throw new TypeError("the body has been read already");
    if (!(this.#content instanceof ReadableStream)) return this.#content;
    const [kept, copy] = this.#content.tee();
    this.#content = kept;
    return copy;
  }

  async bytes() {
    if (this.bodyUsed) throw new TypeError("the body has been read already");
    this.bodyUsed = this.#content !== null;
    if (!(this.#content instanceof ReadableStream)) return this.#content ?? new Uint8Array();
    const chunks = [];
    for await (const chunk of this.#content) chunks.push(chunk);
    return concat(chunks);
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async text() {
    return new TextDecoder().decode(await this.bytes());
  }

  async json() {
    return JSON.parse(await this.text());
  }

  async blob() {
    return new Blob([await this.bytes()], { type: this.headers.get("content-type") ?? "" });
  }

  async formData() {
    return decodeForm(await this.bytes(), this.headers.get("content-type") ?? "");
  }
}

/**
 * @typedef {{ method?: string, headers?: unknown, body?: Content, signal?: AbortSignal | null, redirect?: string }}
 *   RequestInit
 */

export class Request extends Body {
  /**
   * @param {Request | URL | string} input
   * @param {RequestInit} init
   */
  constructor(input, init = {}) {
    const original = input instanceof Request ? input : undefined;
    super(init.body ?? original?.copyContent(), init.headers ?? original?.headers);
    /** @type {string} */
    this.url = original?.url ?? new URL(String(input).toWellFormed()).href;
    /** @type {string} */
    this.method = (init.method ?? original?.method ?? "GET").toUpperCase();
    /** @type {AbortSignal} */
    this.signal = init.signal ?? original?.signal ?? new AbortSignal();
    /** @type {string} */
    this.redirect = init.redirect ?? original?.redirect ?? "follow";
  }

  clone() {
    return new Request(this);
  }
}

/** @typedef {{ status?: number, statusText?: string, headers?: unknown }} ResponseInit */

export class Response extends Body {
  url = "";
  redirected = false;

  /**
   * @param {Content} [content]
   * @param {ResponseInit} init
   */
  constructor(content, { status = 200, statusText = "", headers } = {}) {
    super(content, headers);
    this.status = status;
    this.statusText = statusText;
    this.ok = status >= 200 && status < 300;
  }

  /**
   * @param {unknown} value
   * @param {ResponseInit} [init]
   */
  static json(value, init) {
    const response = new Response(new TextEncoder().encode(JSON.stringify(value)), init);
    if (!response.headers.has("content-type")) response.headers.set("content-type", "application/json");
    return response;
  }

  clone() {
    return Object.assign(new Response(this.copyContent(), this), { url: this.url, redirected: this.redirected });
  }
}
