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
 * A message that a run's session has accepted. Its payload has keys in camelCase. `proposalId` is copied from the
 * payload.
 * @typedef {{ sender: string, messageType: string, messageId: string, payload: any, proposalId: string }} Said
 */
/** A run in which the plugin takes part. Each message that it sends is an effect of the handler. */
export declare class Run {
    #private;
    bootstrap: T.Bootstrap;
    /** The new events, oldest first. */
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
    /** Whether the run takes no more messages: it has ended, or this handler has sent its Commitment. */
    get over(): boolean;
    /**
     * Returns the new messages of those types, or of any type if none is named.
     * There are none once the run is over, when it is too late to answer.
     * @param {string[]} messageTypes
     */
    new(...messageTypes: string[]): Said[];
    /** Returns the new Proposals that can still be evaluated: none once there is a Vote. */
    proposals(): Said[];
    /**
     * Returns the messages of those types since the start of the run, or of any type if none is named.
     * It stops at this call's last event, so a condition on the result first becomes true in exactly one call.
     * @param {string[]} messageTypes
     */
    all(...messageTypes: string[]): Said[];
    /**
     * Sends a message of any type.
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
     * Ends the run with a Commitment, and fills in the session's versions.
     * @param {string} action
     * @param {boolean} positive
     * @param {string} reason
     */
    commit(action: string, positive: boolean, reason: string): void;
}
/**
 * Returns the accepted messages among the events: those of the given types, or all if there is no type.
 * @param {T.RunEvent[]} events
 * @param {string[]} messageTypes
 * @returns {Said[]}
 */
export declare function messagesIn(events: T.RunEvent[], messageTypes: string[]): Said[];
