/** Thrown when the host refuses an operation. */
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
 * Throw this to fail without a retry. From a message handler, the message goes straight to the dead letters.
 * From a run handler, the plugin leaves the run.
 */
export class Permanent extends Error {
  name = "Permanent";
}

/** Throw this to have the handler called again later. Its effects are discarded, and no failure is counted. */
export class RetryAfter extends Error {
  name = "RetryAfter";

  /** @param {number} ms */
  constructor(ms) {
    super(`retry after ${ms} ms`);
    this.ms = Math.max(Math.ceil(ms) || 0, 0);
  }
}

/** Throw this from a hook to cancel the send or block the call permanently. Its message is the reason. */
export class Refuse extends Error {
  name = "Refuse";
}
