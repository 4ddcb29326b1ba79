// The SDK's only connection to a host. The runtime fills it in for the real host, and ./testing.js for a fake one.

import { MacpError } from "./errors.js";

export const link = {
  /** @type {(op: string, input: string) => string} */
  call() {
    throw new Error('there is no host here; a test gets one from "macp-host/testing"');
  },
  /** @type {(error: unknown) => string} */
  summarize: String,
  /**
   * Calls `wake` whenever there is new mail. It returns a function that stops watching.
   * @type {(minPriority: number, wake: () => void) => () => void}
   */
  watchMail: () => () => {},
  /**
   * Resolves once a question has its result.
   * @type {(requestId: string) => Promise<void>}
   */
  whenReady: async () => {},
};

/**
 * Calls an operation by its name. It acts at once, and is not undone.
 * @param {string} op
 * @param {unknown} [input]
 * @returns {any}
 */
export function call(op, input = {}) {
  const { ok, error } = JSON.parse(link.call(op, JSON.stringify(input)));
  if (error) throw new MacpError(error);
  return ok;
}
