/** The host's refusal of an operation. */
export declare class MacpError extends Error {
    reasonCode: string;
    metadata: Record<string, string>;
    name: string;
    /** @param {import("./types.gen.js").Error} refusal */
    constructor({ reasonCode, message, metadata }: import("./types.gen.js").Error);
}
/**
 * Thrown by a message's handler, it sends the message straight to the dead letters. From a run's, the plugin leaves the
 * run.
 */
export declare class Permanent extends Error {
    name: string;
}
/** Thrown by a handler, it has it called again later. Its effects are discarded, and it is no failure. */
export declare class RetryAfter extends Error {
    ms: number;
    name: string;
    /** @param {number} ms */
    constructor(ms: number);
}
/** Thrown by a hook, it cancels the send or blocks the call, for good. Its message is the reason. */
export declare class Refuse extends Error {
    name: string;
}
