/** Thrown when the host refuses an operation. */
export declare class MacpError extends Error {
    reasonCode: string;
    metadata: Record<string, string>;
    name: string;
    /** @param {import("./types.gen.js").Error} refusal */
    constructor({ reasonCode, message, metadata }: import("./types.gen.js").Error);
}
/**
 * Throw this to fail without a retry. From a message handler, the message goes straight to the dead letters.
 * From a run handler, the plugin leaves the run.
 */
export declare class Permanent extends Error {
    name: string;
}
/** Throw this to have the handler called again later. Its effects are discarded, and no failure is counted. */
export declare class RetryAfter extends Error {
    ms: number;
    name: string;
    /** @param {number} ms */
    constructor(ms: number);
}
/** Throw this from a hook to cancel the send or block the call permanently. Its message is the reason. */
export declare class Refuse extends Error {
    name: string;
}
