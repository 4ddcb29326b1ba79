/** The host's refusal of an operation. */
export class MacpError extends Error {
  name = "MacpError";

  /** @param {import("./types.gen.js").Error} refusal */
  constructor({ reasonCode, message, metadata = {} }) {
    super(`${message} (${reasonCode})`);
    this.reasonCode = reasonCode;
    this.metadata = metadata;
  }
}

/**
 * Thrown by a message's handler, it sends the message straight to the dead letters. From a run's, the plugin leaves the
 * run.
 */
export class Permanent extends Error {
  name = "Permanent";
}

/** Thrown by a handler, it has it called again later. Its effects are discarded, and it is no failure. */
export class RetryAfter extends Error {
  name = "RetryAfter";

  /** @param {number} ms */
  constructor(ms) {
    super(`retry after ${ms} ms`);
    this.ms = Math.max(Math.ceil(ms) || 0, 0);
  }
}

/** Thrown by a hook, it cancels the send or blocks the call, for good. Its message is the reason. */
export class Refuse extends Error {
  name = "Refuse";
}
