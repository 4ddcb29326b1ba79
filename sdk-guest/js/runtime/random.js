// Randomness comes from the host at each use, so that a snapshot holds none of it.

import { uuidFrom } from "../src/id.js";
import { host } from "./host.js";
import { bytesOf } from "./text.js";

export const crypto = {
  /**
   * @template {ArrayBufferView} T
   * @param {T} array
   */
  getRandomValues(array) {
    bytesOf(array).set(host("random", array.byteLength));
    return array;
  },
  randomUUID: () => uuidFrom(host("random", 16), 4),
};

const pool = new Uint32Array(256);
let left = 0;

/** Replaces Math.random. It makes 53 random bits from two words of the pool. */
export function random() {
  if (left === 0) left = crypto.getRandomValues(pool).length;
  left -= 2;
  const high = pool[left + 1] >>> 5;
  const low = pool[left] >>> 6;
  return (high * 2 ** 26 + low) / 2 ** 53;
}

/** Discards the pool, so that the next numbers depend only on the current turn, and repeat in its replay. */
export function reseed() {
  left = 0;
}
