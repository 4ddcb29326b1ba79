export type Bootstrap = import("./types.js").Bootstrap;
export type Fields = import("./types.js").Fields;
export type Message = import("./types.js").Message;
export type Receipt = import("./types.js").Receipt;
export type RunEvent = import("./types.js").RunEvent;
export type RunRecord = import("./types.js").RunRecord;
export type Said = import("./types.js").Said;
/**
 * Reads the bootstrap file at `path`, or else the file that MACP_BOOTSTRAP_FILE names.
 * @param {string} [path]
 * @returns {Bootstrap}
 */
export declare function loadBootstrap(path?: string): Bootstrap;
/**
 * Builds a run's messages. Each gets its id here, so the run accepts it once however often it is sent.
 * Recipients are for information only: every participant sees every message.
 */
export declare class MacpMessageBuilder {
    runId: string;
    participantId: string;
    framework: string;
    agentId: string;
    /**
     * @param {string} runId
     * @param {string} participantId
     * @param {string} framework
     * @param {string} agentId
     */
    constructor(runId: string, participantId: string, framework: string, agentId: string);
    /** @param {Bootstrap} ctx */
    static of(ctx: Bootstrap): MacpMessageBuilder;
    /**
     * Builds a message of any type. The payload's keys are in camelCase or snake_case.
     * @param {string} messageType
     * @param {Fields} payload
     * @param {string[]} [recipients]
     * @returns {Message}
     */
    message(messageType: string, payload: Fields, recipients?: string[]): Message;
    /**
     * Recommends APPROVE, REVIEW, BLOCK or REJECT, with a confidence from 0 to 1.
     * @param {string} proposalId
     * @param {string} recommendation
     * @param {number} confidence
     * @param {string} reason
     * @param {string[]} [recipients]
     */
    evaluation(proposalId: string, recommendation: string, confidence: number, reason: string, recipients?: string[]): import("./types.js").Message;
    /**
     * Objects with a severity of low, medium, high or critical.
     * @param {string} proposalId
     * @param {string} severity
     * @param {string} reason
     * @param {string[]} [recipients]
     */
    objection(proposalId: string, severity: string, reason: string, recipients?: string[]): import("./types.js").Message;
    /**
     * Casts APPROVE, REJECT or ABSTAIN.
     * @param {string} proposalId
     * @param {string} vote
     * @param {string} reason
     * @param {string[]} [recipients]
     */
    vote(proposalId: string, vote: string, reason: string, recipients?: string[]): import("./types.js").Message;
    /**
     * Ends the run. The session's versions come from `ctx`.
     * @param {Bootstrap} ctx
     * @param {string} action
     * @param {boolean} positive
     * @param {string} reason
     * @param {string[]} [recipients]
     */
    commitment(ctx: Bootstrap, action: string, positive: boolean, reason: string, recipients?: string[]): import("./types.js").Message;
    /**
     * Tells the others something, with no effect on the session. They get `data` in base64.
     * @param {string} signalType
     * @param {string} [data]
     * @param {number} [confidence]
     * @param {string[]} [recipients]
     */
    signal(signalType: string, data?: string, confidence?: number, recipients?: string[]): import("./types.js").Message;
}
/** A failed request, with the host's error code. If there was no reply, `status` is 0 and `code` is UNREACHABLE. */
export declare class ControlPlaneError extends Error {
    status: number;
    code: string;
    metadata: import("./types.js").Fields;
    /**
     * @param {number} status
     * @param {string} code
     * @param {string} message
     * @param {Fields} [metadata]
     */
    constructor(status: number, code: string, message: string, metadata?: Fields);
    /** Whether the run is over, or has moved on to voting. */
    get tooLate(): boolean;
}
/**
 * Reads and writes the worker's run over HTTP. Connection errors, timeouts and 5xx are retried for `retryMs`.
 * Any failure throws a ControlPlaneError.
 */
export declare class ControlPlaneClient {
    #private;
    /**
     * @param {Bootstrap} ctx
     * @param {{retryMs?: number}} [options]
     */
    constructor(ctx: Bootstrap, { retryMs }?: {
        retryMs?: number;
    });
    /** @returns {Promise<RunRecord>} */
    getRun(): Promise<RunRecord>;
    /**
     * Returns the events after `afterSeq`. If there are none and the run goes on, it waits for up to `waitMs`.
     * @param {number} [afterSeq]
     * @param {{limit?: number, waitMs?: number}} [options]
     * @returns {Promise<RunEvent[]>}
     */
    getEvents(afterSeq?: number, { limit, waitMs }?: {
        limit?: number;
        waitMs?: number;
    }): Promise<RunEvent[]>;
    /**
     * Sends a message. It needs an id for retries to be safe, and the builder gives it one.
     * @param {Message} message
     * @returns {Promise<Receipt>}
     */
    sendMessage(message: Message): Promise<Receipt>;
    /**
     * Like sendMessage, but returns false if the run is over or has moved on to voting.
     * @param {Message} message
     */
    sendUnlessLate(message: Message): Promise<boolean>;
    /**
     * Returns the messages so far of those types, or of any type if none is named.
     * @param {string[]} [messageTypes]
     */
    history(messageTypes?: string[]): Promise<import("./types.js").Said[]>;
    /**
     * Yields the history, and then each message as it comes. It ends with the run, or after `timeoutMs`.
     * @param {string[]} [messageTypes]
     * @param {{timeoutMs?: number}} [options]
     * @returns {AsyncGenerator<Said, void>}
     */
    messages(messageTypes?: string[], { timeoutMs }?: {
        timeoutMs?: number;
    }): AsyncGenerator<Said, void>;
    /**
     * Yields each Proposal that has no Evaluation or Objection from this participant, until voting begins or the run
     * ends. The answers are read from the run's log, so a worker that is launched again does not repeat itself.
     * @returns {AsyncGenerator<Said, void>}
     */
    proposals(): AsyncGenerator<Said, void>;
}
