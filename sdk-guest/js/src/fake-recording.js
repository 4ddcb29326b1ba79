// Finds the recorded call for each call of a replay. See ./fake-replay.js.

import { isDeepStrictEqual } from "node:util";

/** @import * as T from "./types.gen.js" */

/** @typedef {{ body?: string, bodyBase64?: string }} Body a body that is not UTF-8 is in `bodyBase64` */

/**
 * A direct call, a request or a question in an exported turn.
 * @typedef {object} Call
 * @property {string} op
 * @property {any} input
 * @property {any} [result]
 * @property {T.Error} [error]
 * @property {Body & { status: number, headers?: Record<string, string>, url?: string, redirected?: boolean }} [response]
 * @property {T.Delivery} [answer]
 */

const PRIORITY_NAMES = ["info", "advisory", "steering", "interrupt"];

export class Recording {
  /**
   * The calls that got the result of a recorded call with another input.
   * @type {{ input: any, recorded: Call }[]}
   */
  differed = [];

  /** @param {Call[]} calls */
  constructor(calls) {
    this.unused = [...calls];
  }

  /**
   * Returns the first unused call with the same input, or else the first with the same target, if there is any.
   * @param {string} op
   * @param {any} input in the file's form
   */
  take(op, input) {
    const target = targetOf({ op, input });
    const candidates = this.unused.filter((call) => targetOf(call) === target);
    const exact = candidates.find((call) => isSameInput(input, call.input ?? {}));
    const recorded = exact ?? candidates.at(0);
    if (!recorded) return undefined;
    this.unused.splice(this.unused.indexOf(recorded), 1);
    if (!exact) this.differed.push({ input, recorded });
    return recorded;
  }
}

/**
 * Returns a call's operation, or a request's method and path.
 * @param {Call} call
 */
export function targetOf({ op, input }) {
  return op === "http_start" ? `${input.method.toUpperCase()} ${new URL(input.url).pathname}` : op;
}

/**
 * Ignores the fields that only the recorded input has, since the host has filled in its defaults there. The host also
 * leaves out empty values, and records a priority as a number.
 * @param {Record<string, any>} made
 * @param {Record<string, any>} recorded
 */
function isSameInput(made, recorded) {
  return Object.entries(made).every(([name, value]) => {
    if (name === "priority" && value === PRIORITY_NAMES[recorded.priority]) return true;
    return name in recorded ? isDeepStrictEqual(value, recorded[name]) : !value;
  });
}

/**
 * Returns the parts of a request that it is matched by, in the file's form. As in the host's journal, headers do not count.
 * @param {Request} request
 */
export async function describeRequest(request) {
  const { method, url } = request;
  const bytes = new Uint8Array(await request.arrayBuffer());
  try {
    return { method, url, body: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes) };
  } catch {
    return { method, url, bodyBase64: bytes.toBase64() };
  }
}
