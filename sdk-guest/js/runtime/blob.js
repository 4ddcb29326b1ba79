// Blob and File. Their content is always in memory.

import { ReadableStream } from "web-streams-polyfill";
import { bytesOf, concat, isBytes, TextDecoder, TextEncoder } from "./text.js";

/** @typedef {string | Blob | ArrayBuffer | ArrayBufferView} BlobPart */

/**
 * Returns a blob's own bytes, which the caller must not change.
 * @type {(blob: Blob) => Uint8Array}
 */
export let contentOf;

/** @param {BlobPart} part */
function bytesOfPart(part) {
  if (part instanceof Blob) return contentOf(part);
  return isBytes(part) ? bytesOf(part) : new TextEncoder().encode(String(part));
}

export class Blob {
  #content;
  #type;

  static {
    contentOf = (blob) => blob.#content;
  }

  /**
   * @param {Iterable<BlobPart>} parts
   * @param {{ type?: string } | null} [options]
   */
  constructor(parts = [], options) {
    if (typeof parts !== "object" || !parts?.[Symbol.iterator]) {
      throw new TypeError("the parts of a Blob must be a list");
    }
    this.#content = concat(Array.from(parts, bytesOfPart));
    // The type ends up in a header, so it must be printable ASCII.
    const type = String(options?.type ?? "");
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get size() {
    return this.#content.length;
  }

  get type() {
    return this.#type;
  }

  /**
   * @param {number} [start]
   * @param {number} [end]
   * @param {string} [type]
   */
  slice(start, end, type) {
    return new Blob([this.#content.subarray(start, end)], { type });
  }

  async bytes() {
    return this.#content.slice();
  }

  async arrayBuffer() {
    return this.#content.slice().buffer;
  }

  async text() {
    return new TextDecoder().decode(this.#content);
  }

  stream() {
    return ReadableStream.from(this.size ? [this.#content.slice()] : []);
  }

  get [Symbol.toStringTag]() {
    return "Blob";
  }
}

export class File extends Blob {
  /**
   * @param {Iterable<BlobPart>} parts
   * @param {string} name
   * @param {{ type?: string, lastModified?: number } | null} [options]
   */
  constructor(parts, name, options) {
    if (name === undefined) throw new TypeError("a File needs a name");
    super(parts, options);
    this.name = String(name).toWellFormed();
    this.lastModified = Number(options?.lastModified ?? Date.now());
  }

  get [Symbol.toStringTag]() {
    return "File";
  }
}
