// The event loop. It turns only during a call from the host, and sleeps in the
// host's `wait` until a timer is due, a request has news or urgent mail arrives.

import { call } from "../src/link.js";
import { bind } from "./async_hooks.js";
import { console } from "./console.js";
import { host } from "./host.js";

/** @type {Map<number, { due: number, every?: number, fire: () => void }>} */
const timers = new Map();
let lastTimer = 0;

/** @param {boolean} repeats */
function timerSetter(repeats) {
  return (/** @type {Function} */ fn, delay = 0, /** @type {unknown[]} */ ...args) => {
    const ms = Math.max(Number(delay) || 0, 0);
    timers.set(++lastTimer, {
      due: performance.now() + ms,
      every: repeats ? Math.max(ms, 1) : undefined,
      fire: bind(() => fn(...args)),
    });
    return lastTimer;
  };
}

export const setTimeout = timerSetter(false);
export const setInterval = timerSetter(true);
export const clearTimeout = (/** @type {number} */ id) => void timers.delete(id);

/**
 * The requests that wait for news. `end` is called if the call ends first.
 * @type {Map<string, { wake: () => void, end: () => void }>}
 */
export const awaited = new Map();

/** @type {Set<{ minPriority: number, wake: () => void }>} */
export const mailWatchers = new Set();

const MAX_WAIT_MS = 86_400_000;

/** Does the next thing, and reports whether there was any. */
function turn() {
  let next;
  for (const entry of timers) if (!next || entry[1].due < next[1].due) next = entry;
  const timeoutMs = Math.min(Math.max(Math.ceil((next?.[1].due ?? Infinity) - performance.now()), 0), MAX_WAIT_MS);
  const listening = awaited.size + mailWatchers.size > 0;
  if (!next && !listening) return false;

  // Also when a timer is due, or a busy one would starve the requests.
  if (timeoutMs > 0 || listening) {
    const minPriority = mailWatchers.size ? Math.min(...[...mailWatchers].map((w) => w.minPriority)) : undefined;
    const { readyRequestIds, mail } = call("wait", {
      timeoutMs,
      requestIds: [...awaited.keys()].slice(0, 64),
      minPriority,
    });
    for (const id of readyRequestIds) awaited.get(id)?.wake();
    if (mail) mailWatchers.forEach((watcher) => watcher.wake());
  }
  if (next && next[1].due <= performance.now()) {
    const [id, timer] = next;
    if (timer.every) timer.due = performance.now() + timer.every;
    else timers.delete(id);
    try {
      timer.fire();
    } catch (error) {
      console.error(error);
    }
  }
  return true;
}

/**
 * Turns the loop until the promise settles. Timers that are left over fire in a later call.
 * @template T
 * @param {Promise<T>} promise
 * @returns {T}
 */
export function settle(promise) {
  /** @type {(() => T) | undefined} */
  let outcome;
  promise.then(
    (value) => (outcome = () => value),
    (error) =>
      (outcome = () => {
        throw error;
      }),
  );
  try {
    for (host("runJobs"); !outcome; host("runJobs")) {
      if (!turn()) throw new Error("a handler awaits a promise that nothing is left to settle");
    }
    return outcome();
  } finally {
    awaited.forEach((request) => request.end());
    mailWatchers.clear();
    host("runJobs");
  }
}
