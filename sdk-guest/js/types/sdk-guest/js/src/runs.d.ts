import type * as T from "./types.gen.js";
import type { Context } from "./context.js";
export type Said = {
    sender: string;
    messageType: string;
    messageId: string;
    payload: any;
    proposalId: string;
};
/** @import * as T from "./types.gen.js" */
/** @import { Context } from "./context.js" */
/**
 * A message that a run's session has accepted. Its payload has keys in camelCase, and `proposalId` is from there.
 * @typedef {{ sender: string, messageType: string, messageId: string, payload: any, proposalId: string }} Said
 */
/** The plugin's seat in a run. What it sends is an effect of the handler. */
export declare class Run {
    #private;
    bootstrap: T.Bootstrap;
    /** What is new, oldest first. */
    events: T.RunEvent[];
    /** The run's status now, which may be ahead of the events. */
    status: string;
    id: string;
    participantId: string;
    /**
     * The session's context.
     * @type {any}
     */
    inputs: any;
    /**
     * @param {Context} c
     * @param {T.RunCall} call
     */
    constructor(c: Context, { bootstrap, events, status }: T.RunCall);
    /** The run takes no more messages: it has ended, or this handler has sent its Commitment. */
    get over(): boolean;
    /**
     * The messages of those types among the events, or of any type if none is named.
     * There are none once the run is over, when it is too late to answer.
     * @param {string[]} messageTypes
     */
    new(...messageTypes: string[]): Said[];
    /** The new Proposals that can still be evaluated: none once there is a Vote. */
    proposals(): Said[];
    /**
     * Like `new`, from the start of the run. It goes no further than the events, so a condition on it becomes true in
     * exactly one call.
     * @param {string[]} messageTypes
     */
    all(...messageTypes: string[]): Said[];
    /**
     * Adds a message of any type.
     * @param {string} messageType
     * @param {object} payload
     */
    send(messageType: string, payload: object): void;
    /**
     * @param {string} proposalId
     * @param {"APPROVE" | "REVIEW" | "BLOCK" | "REJECT"} recommendation
     * @param {number} confidence from 0 to 1
     * @param {string} reason
     */
    evaluate(proposalId: string, recommendation: "APPROVE" | "REVIEW" | "BLOCK" | "REJECT", confidence: number, reason: string): void;
    /**
     * @param {string} proposalId
     * @param {"low" | "medium" | "high" | "critical"} severity
     * @param {string} reason
     */
    object(proposalId: string, severity: "low" | "medium" | "high" | "critical", reason: string): void;
    /**
     * @param {string} proposalId
     * @param {"APPROVE" | "REJECT" | "ABSTAIN"} vote
     * @param {string} reason
     */
    vote(proposalId: string, vote: "APPROVE" | "REJECT" | "ABSTAIN", reason: string): void;
    /**
     * Ends the run. It fills in the session's versions.
     * @param {string} action
     * @param {boolean} positive
     * @param {string} reason
     */
    commit(action: string, positive: boolean, reason: string): void;
}
/**
 * @param {T.RunEvent[]} events
 * @param {string[]} messageTypes
 * @returns {Said[]}
 */
export declare function saidIn(events: T.RunEvent[], messageTypes: string[]): Said[];
