// Encodes and decodes UTF-8 with the engine's native code, since a polyfill would be interpreted byte by byte.

import { TransformStream } from "web-streams-polyfill";
import { host } from "./host.js";

/**
 * @param {unknown} value
 * @returns {value is ArrayBuffer | ArrayBufferView}
 */
export const isBytes = (value) => value instanceof ArrayBuffer || ArrayBuffer.isView(value);

/** @param {ArrayBuffer | ArrayBufferView} source */
export function bytesOf(source) {
  return ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
}

/** @param {Uint8Array[]} chunks */
export function concat(chunks) {
  const all = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    all.set(chunk, at);
    at += chunk.length;
  }
  return all;
}

export class TextEncoder {
  encoding = "utf-8";

  /** @returns {Uint8Array} */
  encode(text = "") {
    return host("encode", String(text).toWellFormed());
  }

  /**
   * Writes as many whole characters as fit.
   * @param {string} text
   * @param {Uint8Array} destination
   */
  encodeInto(text, destination) {
    if (!(destination instanceof Uint8Array)) throw new TypeError("the destination must be a Uint8Array");
    // A code unit takes at least one byte, so no more than these can fit.
    const bytes = this.encode(String(text).slice(0, destination.length));
    const fitting = bytes.subarray(0, destination.length);
    const whole = fitting.slice(0, fitting.length - incompleteBytes(fitting));
    destination.set(whole);
    return { read: whole.length ? host("decode", whole.buffer).length : 0, written: whole.length };
  }
}

/**
 * Returns how many bytes at the end start a character and do not finish it.
 * @param {Uint8Array} bytes
 */
function incompleteBytes(bytes) {
  for (let n = 1; n <= Math.min(3, bytes.length); n++) {
    const leadingOnes = Math.clz32(~(bytes[bytes.length - n] << 24));
    if (leadingOnes !== 1) return leadingOnes > n ? n : 0;
  }
  return 0;
}

export class TextDecoder {
  encoding = "utf-8";
  #pending = new Uint8Array();
  #begun = false;

  /**
   * @param {string} label
   * @param {{ fatal?: boolean, ignoreBOM?: boolean }} options
   */
  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`a plugin can decode UTF-8, and not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBuffer | ArrayBufferView} source */
  decode(source = new Uint8Array(), { stream = false } = {}) {
    const bytes = concat([this.#pending, bytesOf(source)]);
    const whole = bytes.slice(0, bytes.length - (stream ? incompleteBytes(bytes) : 0));
    /** @type {string} */
    const text = whole.length ? host("decode", whole.buffer).toWellFormed() : "";
    if (this.fatal && text.includes("\ufffd") && String(host("encode", text)) !== String(whole)) {
      throw new TypeError("the data is not valid UTF-8");
    }
    const hasBOM = !this.#begun && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#pending = bytes.slice(whole.length);
    this.#begun = stream && (this.#begun || text !== "");
    return hasBOM ? text.slice(1) : text;
  }
}

export class TextDecoderStream extends TransformStream {
  /** @param {ConstructorParameters<typeof TextDecoder>} args */
  constructor(...args) {
    const decoder = new TextDecoder(...args);
    /**
     * @param {string} text
     * @param {{ enqueue(text: string): void }} controller
     */
    const emit = (text, controller) => {
      if (text) controller.enqueue(text);
    };
    super({
      transform: (chunk, controller) => emit(decoder.decode(chunk, { stream: true }), controller),
      flush: (controller) => emit(decoder.decode(), controller),
    });
  }
}

export class TextEncoderStream extends TransformStream {
  constructor() {
    // A chunk may end with the first half of a surrogate pair.
    let pending = "";
    /**
     * @param {string} text
     * @param {{ enqueue(bytes: Uint8Array): void }} controller
     */
    const emit = (text, controller) => {
      if (text) controller.enqueue(new TextEncoder().encode(text));
    };
    super({
      transform(chunk, controller) {
        const text = pending + chunk;
        pending = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        emit(text.slice(0, text.length - pending.length), controller);
      },
      flush: (controller) => emit(pending, controller),
    });
  }
}
