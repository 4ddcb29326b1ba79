// FormData, and its two encodings.

import { Blob, contentOf, File } from "./blob.js";
import { crypto } from "./random.js";
import { TextDecoder, TextEncoder } from "./text.js";

/** @typedef {[name: string, value: string | File]} Entry */

/** @param {unknown} value */
const textOf = (value) => String(value).toWellFormed();

/**
 * @param {string} name
 * @param {unknown} value
 * @param {string} [filename]
 * @returns {Entry}
 */
function entryOf(name, value, filename) {
  if (!(value instanceof Blob)) {
    if (filename !== undefined) throw new TypeError("only a Blob can have a file name");
    return [textOf(name), textOf(value)];
  }
  if (value instanceof File && filename === undefined) return [textOf(name), value];
  return [textOf(name), new File([value], filename ?? "blob", value)];
}

export class FormData {
  /** @type {Entry[]} */
  #entries = [];

  /** @param {Parameters<typeof entryOf>} args */
  append(...args) {
    this.#entries.push(entryOf(...args));
  }

  /**
   * Replaces all values of that name with one, at the position of the first.
   * @param {Parameters<typeof entryOf>} args
   */
  set(...args) {
    const entry = entryOf(...args);
    const first = this.#entries.findIndex(([name]) => name === entry[0]);
    this.delete(entry[0]);
    this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry);
  }

  /** @param {string} name */
  delete(name) {
    this.#entries = this.#entries.filter((entry) => entry[0] !== textOf(name));
  }

  /** @param {string} name */
  getAll(name) {
    return this.#entries.filter((entry) => entry[0] === textOf(name)).map(([, value]) => value);
  }

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.getAll(name).length > 0;
  }

  /** @returns {Generator<Entry>} */
  *entries() {
    for (const [name, value] of this.#entries) yield [name, value];
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /**
   * @param {(value: string | File, name: string, form: FormData) => void} fn
   * @param {unknown} [thisArg]
   */
  forEach(fn, thisArg) {
    for (const [name, value] of this) fn.call(thisArg, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "FormData";
  }
}

/** @param {string} text */
const withCRLF = (text) => text.replace(/\r\n?|\n/g, "\r\n");
/**
 * Keeps a name from ending its header.
 * @param {string} name
 */
const escapeName = (name) => name.replace(/["\r\n]/g, encodeURIComponent);
/** @param {string} name */
const unescapeName = (name) => name.replace(/%22|%0D|%0A/gi, decodeURIComponent);

/**
 * Encodes a form as multipart/form-data. The blob's type names the boundary.
 * @param {FormData} form
 */
export function encodeForm(form) {
  const boundary = `form-${crypto.randomUUID()}`;
  const parts = [];
  for (const [name, value] of form) {
    parts.push(`--${boundary}\r\nContent-Disposition: form-data; name="${escapeName(withCRLF(name))}"`);
    if (typeof value === "string") {
      parts.push("\r\n\r\n", withCRLF(value));
    } else {
      parts.push(
        `; filename="${escapeName(value.name)}"\r\nContent-Type: ${value.type || "application/octet-stream"}\r\n\r\n`,
        value,
      );
    }
    parts.push("\r\n");
  }
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

/** @param {Uint8Array} bytes */
const decodeText = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

/**
 * @param {Uint8Array} bytes
 * @param {string} contentType
 */
export function decodeForm(bytes, contentType) {
  const form = new FormData();
  const boundary = parametersOf(contentType).get("boundary");
  if (/^application\/x-www-form-urlencoded\s*(;|$)/i.test(contentType)) {
    for (const [name, value] of new URLSearchParams(decodeText(bytes))) form.append(name, value);
  } else if (/^multipart\/form-data\s*;/i.test(contentType) && boundary) {
    for (const part of partsOf(bytes, boundary)) form.append(...decodePart(part));
  } else {
    throw new TypeError(`a body of the type ${JSON.stringify(contentType)} is not a form`);
  }
  return form;
}

/**
 * Parses the `; name=value` pairs of a header.
 * @param {string} header
 */
function parametersOf(header) {
  const pairs = header.matchAll(/;\s*([^\s=;]+)=(?:"((?:\\"(?!\s*(?:;|$))|[^"])*)"|([^\s;]*))/g);
  return new Map(pairs.map(([, name, quoted, plain]) => [name.toLowerCase(), quoted?.replaceAll('\\"', '"') ?? plain]));
}

/**
 * @param {Uint8Array} bytes
 * @param {string} boundary
 */
function* partsOf(bytes, boundary) {
  // The line break before a boundary belongs to the boundary. The first boundary has none, so add one.
  const body = contentOf(new Blob(["\r\n", bytes]));
  const delimiter = `\r\n--${boundary}`;
  let start = endOf(delimiter, body, 0);
  while (decodeText(body.subarray(start, start + 2)) !== "--") {
    const end = endOf(delimiter, body, start);
    yield body.subarray(start, end - delimiter.length);
    start = end;
  }
}

/**
 * @param {Uint8Array} part
 * @returns {Entry}
 */
function decodePart(part) {
  const start = endOf("\r\n\r\n", part, 0);
  const headers = decodeText(part.subarray(0, start));
  const disposition = parametersOf(headers.match(/\r\ncontent-disposition:([^\r]*)/i)?.[1] ?? "");
  const name = disposition.get("name");
  const filename = disposition.get("filename");
  if (name === undefined) throw new TypeError("a part of the form has no name");
  const content = part.subarray(start);
  if (filename === undefined) return [unescapeName(name), decodeText(content)];
  const type = headers.match(/\r\ncontent-type:([^\r]*)/i)?.[1].trim() ?? "text/plain";
  return [unescapeName(name), new File([content], unescapeName(filename), { type })];
}

/**
 * Returns the index just after the next occurrence of a marker.
 * @param {string} marker
 * @param {Uint8Array} bytes
 * @param {number} from
 */
function endOf(marker, bytes, from) {
  const wanted = new TextEncoder().encode(marker);
  for (let at = bytes.indexOf(wanted[0], from); at >= 0; at = bytes.indexOf(wanted[0], at + 1)) {
    if (wanted.every((byte, i) => bytes[at + i] === byte)) return at + wanted.length;
  }
  throw new TypeError("the form is cut short, or is not multipart/form-data");
}
