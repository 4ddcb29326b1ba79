// Frameworks put values in their messages that JSON would lose, such as bytes. Here they get a tag.

const TAG = "$macp";

/** @type {Record<string, { type: Function, encode(value: any): unknown, decode(value: any): unknown }>} */
const codecs = {
  bytes: { type: Uint8Array, encode: (bytes) => bytes.toBase64(), decode: (text) => Uint8Array.fromBase64(text) },
  buffer: {
    type: ArrayBuffer,
    encode: (buffer) => new Uint8Array(buffer).toBase64(),
    decode: (text) => Uint8Array.fromBase64(text).buffer,
  },
  url: { type: URL, encode: String, decode: (text) => new URL(text) },
  date: { type: Date, encode: (date) => date.getTime(), decode: (ms) => new Date(ms) },
  map: { type: Map, encode: (map) => toData([...map]), decode: (entries) => new Map(fromData(entries)) },
  set: { type: Set, encode: (set) => toData([...set]), decode: (items) => new Set(fromData(items)) },
};

/**
 * @param {object} object
 * @param {(value: unknown) => unknown} convert
 */
export const mapValues = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));

/**
 * Returns a value in a form that survives JSON.
 * @param {any} value
 * @returns {any}
 */
export function toData(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(toData);
  const isPlain = value.constructor === Object;
  const kind = isPlain ? undefined : Object.keys(codecs).find((name) => value instanceof codecs[name].type);
  if (kind) return { [TAG]: kind, value: codecs[kind].encode(value) };
  // An object may have the tag's key by chance, or by a sender's design.
  if (TAG in value) return { [TAG]: "object", value: toData(Object.entries(value)) };
  return typeof value.toJSON === "function" ? toData(value.toJSON()) : mapValues(value, toData);
}

/**
 * Undoes `toData`.
 * @param {any} data
 * @returns {any}
 */
export function fromData(data) {
  if (typeof data !== "object" || data === null) return data;
  if (Array.isArray(data)) return data.map(fromData);
  if (!(TAG in data)) return mapValues(data, fromData);
  return data[TAG] === "object" ? Object.fromEntries(fromData(data.value)) : codecs[data[TAG]].decode(data.value);
}
