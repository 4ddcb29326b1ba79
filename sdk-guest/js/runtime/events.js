// Events and abort signals, without a browser's capturing and bubbling.

import { console } from "./console.js";
import { setTimeout } from "./loop.js";

export class Event {
  /** @type {EventTarget | null} */
  target = null;

  /** @param {string} type */
  constructor(type) {
    this.type = type;
  }
}

export class CustomEvent extends Event {
  /**
   * @param {string} type
   * @param {{ detail?: unknown }} [init]
   */
  constructor(type, init) {
    super(type);
    this.detail = init?.detail ?? null;
  }
}

/** @typedef {((event: Event) => void) | { handleEvent(event: Event): void }} Listener */

export class EventTarget {
  /** @type {Record<string, Map<Listener, { once?: boolean }>>} */
  #listeners = Object.create(null);

  /**
   * @param {string} type
   * @param {Listener} listener
   * @param {{ once?: boolean, signal?: AbortSignal }} [options]
   */
  addEventListener(type, listener, options) {
    if (options?.signal?.aborted) return;
    this.#listeners[type] ??= new Map();
    this.#listeners[type].set(listener, { once: options?.once });
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  /**
   * @param {string} type
   * @param {Listener} listener
   */
  removeEventListener(type, listener) {
    this.#listeners[type]?.delete(listener);
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    event.target = this;
    for (const [listener, { once }] of Array.from(this.#listeners[event.type] ?? [])) {
      if (once) this.removeEventListener(event.type, listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        console.error(error);
      }
    }
    return true;
  }
}

export class AbortSignal extends EventTarget {
  aborted = false;
  /** @type {unknown} */
  reason;
  /** @type {((event: Event) => void) | null} */
  onabort = null;

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }

  /** @param {number} ms */
  static timeout(ms) {
    const signal = new AbortSignal();
    setTimeout(() => abort(signal, new DOMException("The operation timed out", "TimeoutError")), ms);
    return signal;
  }

  /** @param {Iterable<AbortSignal>} signals */
  static any(signals) {
    const any = new AbortSignal();
    for (const signal of signals) {
      if (signal.aborted) return abort(any, signal.reason);
      signal.addEventListener("abort", () => abort(any, signal.reason), { signal: any });
    }
    return any;
  }
}

/**
 * @param {AbortSignal} signal
 * @param {unknown} reason
 */
function abort(signal, reason = new DOMException("The operation was aborted", "AbortError")) {
  if (signal.aborted) return signal;
  signal.aborted = true;
  signal.reason = reason;
  const event = new Event("abort");
  signal.dispatchEvent(event);
  signal.onabort?.(event);
  return signal;
}

export class AbortController {
  signal = new AbortSignal();

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.signal, reason);
  }
}
