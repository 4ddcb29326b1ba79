// The event loop. It runs only during a call from the host, and sleeps in the host's `wait`
// until a timer is due, a request has data to read or urgent mail arrives.

import { call } from "../src/link.js";
import { bind } from "./async_hooks.js";
import { console } from "./console.js";
import { host } from "./host.js";
import { reseed } from "./random.js";

/** @typedef {{ due: number, every?: number, fire: () => void }} Timer */

/** @type {Map<number, Timer>} */
const timers = new Map();
let lastTimerId = 0;

/** @param {boolean} repeats */
function timerSetter(repeats) {
  return (/** @type {Function} */ fn, delay = 0, /** @type {unknown[]} */ ...args) => {
    const ms = Math.max(Number(delay) || 0, 0);
    lastTimerId++;
    timers.set(lastTimerId, {
      due: performance.now() + ms,
      every: repeats ? Math.max(ms, 1) : undefined,
      fire: bind(() => fn(...args)),
    });
    return lastTimerId;
  };
}

export const setTimeout = timerSetter(false);
export const setInterval = timerSetter(true);
export const clearTimeout = (/** @type {number} */ id) => void timers.delete(id);

/**
 * The requests and questions that wait for data, by id. `end` is called if the host's call ends first.
 * @type {Map<string, { wake: () => void, end: () => void }>}
 */
export const pendingRequests = new Map();

/** @type {Set<{ minPriority: number, wake: () => void }>} */
export const mailWatchers = new Set();

/** The host takes the longest wait for one with no timer. */
const MAX_WAIT_MS = 86_400_000;
const MAX_WAIT_REQUESTS = 64;

/** Returns the id and the timer that is due first, if there is any. */
function earliestTimer() {
  let earliest;
  for (const entry of timers) {
    if (!earliest || entry[1].due < earliest[1].due) earliest = entry;
  }
  return earliest;
}

/**
 * Sleeps in the host for up to `timeoutMs`, and wakes the requests and mail watchers that are ready.
 * @param {number} timeoutMs
 */
function waitForHost(timeoutMs) {
  const minPriority = mailWatchers.size ? Math.min(...[...mailWatchers].map((w) => w.minPriority)) : undefined;
  const requestIds = [...pendingRequests.keys()].slice(0, MAX_WAIT_REQUESTS);
  const { readyRequestIds, mail } = call("wait", { timeoutMs, requestIds, minPriority });
  if (readyRequestIds.length > 0) reseed();
  for (const id of readyRequestIds) pendingRequests.get(id)?.wake();
  if (mail) mailWatchers.forEach((watcher) => watcher.wake());
}

/**
 * @param {number} id
 * @param {Timer} timer
 */
function fireTimer(id, timer) {
  if (timer.every) timer.due = performance.now() + timer.every;
  else timers.delete(id);
  try {
    timer.fire();
  } catch (error) {
    console.error(error);
  }
}

/**
 * Returns the milliseconds until a time, rounded up. It ignores the error of floating point, which
 * depends on the instance's age and would make a replay wait a millisecond more or less.
 * @param {number} due
 */
const msUntil = (due) => Math.max(Math.ceil(due - performance.now() - 1e-4), 0);

/** Waits for the next event and handles it. It returns false if there is nothing to wait for. */
function step() {
  const next = earliestTimer();
  const listening = pendingRequests.size + mailWatchers.size > 0;
  if (!next && !listening) return false;

  const due = next?.[1].due ?? Infinity;
  const timeoutMs = next ? Math.min(msUntil(due), MAX_WAIT_MS - 1) : MAX_WAIT_MS;
  // Ask the host even when a timer is already due, or a busy timer would starve the requests.
  if (timeoutMs > 0 || listening) waitForHost(timeoutMs);
  if (next && msUntil(due) === 0) fireTimer(next[0], next[1]);
  return true;
}

/**
 * Runs the loop until the promise settles. Timers that are left over fire in a later call.
 * @template T
 * @param {Promise<T>} promise
 * @returns {T}
 */
export function settle(promise) {
  /** @type {(() => T) | undefined} */
  let outcome;
  promise.then(
    (value) => {
      outcome = () => value;
    },
    (error) => {
      outcome = () => {
        throw error;
      };
    },
  );
  try {
    host("runJobs");
    while (!outcome) {
      if (!step()) throw new Error("a handler awaits a promise that nothing is left to settle");
      host("runJobs");
    }
    return outcome();
  } finally {
    pendingRequests.forEach((request) => request.end());
    mailWatchers.clear();
    host("runJobs");
  }
}
