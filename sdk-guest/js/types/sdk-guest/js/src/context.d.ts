import { Run } from "./runs.js";
import type * as T from "./types.gen.js";
export type SendOptions = Omit<T.SendDirectInput, "destinationAgentId" | "content">;
export type Changes = Map<string, string | undefined>;
/** @import * as T from "./types.gen.js" */
/** @typedef {Omit<T.SendDirectInput, "destinationAgentId" | "content">} SendOptions */
/** @typedef {Map<string, string | undefined>} Changes a key's new value as JSON, or undefined if it is deleted */
/** The sender of notices, which cannot be answered. */
export declare const HOST_AGENT_ID = "macp:host";
/** What one handler has done so far. */
export declare class Work {
    earlier: Changes;
    /** @type {T.Effect[]} */
    effects: T.Effect[];
    /** The size of the effects as JSON. */
    size: number;
    /** @type {Changes} */
    written: Changes;
    /** There is an optional change to state, which the host may yet skip. */
    unsure: boolean;
    /** @type {(() => void)[]} */
    cleanUps: (() => void)[];
    over: boolean;
    /** @param {Changes} earlier the changes of the handlers before it in the batch, which the host has yet to commit */
    constructor(earlier?: Changes);
    discard(): void;
    end(): void;
}
/**
 * Collects what one handler does. The host commits it all together once the
 * handler has resolved; if it refuses any of it, none of it happens and the
 * handler counts as failed.
 */
export declare class Context {
    #private;
    /** The agent that called the tool or sent the message. It is empty in a timer or a run. */
    caller: string;
    /**
     * @param {Work} work
     * @param {{ message?: T.Delivery, caller?: string }} origin
     */
    constructor(work: Work, { message, caller }: {
        message?: T.Delivery;
        caller?: string;
    });
    /**
     * Adds any effect. An optional one is skipped if the host refuses it. This handler's own
     * reads see such a change to state. Other handlers see it only once it has committed.
     * @template {keyof T.Effects} Op
     * @param {Op} op
     * @param {T.Effects[Op]} input
     */
    do<Op extends keyof T.Effects>(op: Op, input: T.Effects[Op], { optional }?: {
        optional?: boolean | undefined;
    }): void;
    /**
     * Answers the message in hand, directly to its sender. It needs no grant. To a notice from the host it does nothing.
     * @param {string} content
     * @param {SendOptions} [options]
     */
    reply(content: string, options?: SendOptions): void;
    /**
     * Writes to an agent, and returns the id that an answer will have in `replyTo`.
     * @param {string} agentId
     * @param {string} content
     * @param {SendOptions} [options]
     */
    send(agentId: string, content: string, options?: SendOptions): string;
    /**
     * Writes to a channel that the agent is in, and returns the message's id.
     * @param {string} channelId
     * @param {string} content
     * @param {SendOptions} [options]
     */
    broadcast(channelId: string, content: string, options?: SendOptions): string;
    /**
     * Sets a durable timer, or replaces the one of that name.
     * @param {string} name
     * @param {number} afterMs
     * @param {unknown} [data]
     */
    schedule(name: string, afterMs: number, data?: unknown): void;
    /** @param {string} name */
    unschedule(name: string): void;
    /**
     * A seat outside `onRun`, as in a timer that was given `run.bootstrap` as its data.
     * @param {T.Bootstrap} bootstrap
     */
    run(bootstrap: T.Bootstrap): Run;
    /**
     * Creates a goal, and returns its id.
     * @param {T.CreateGoalInput} input
     */
    createGoal({ goalId, ...input }: T.CreateGoalInput): string;
    /**
     * Creates a task, and returns its id.
     * @param {T.DispatchTaskInput} input
     */
    dispatchTask({ taskId, ...input }: T.DispatchTaskInput): string;
    /**
     * A key's value, or undefined. It sees what has been set but not yet committed.
     * @param {string} key
     * @returns {any}
     */
    get(key: string): any;
    /**
     * @param {string} key
     * @param {unknown} value anything that JSON can hold
     */
    set(key: string, value: unknown): void;
    /** @param {string} key */
    delete(key: string): void;
    /**
     * Entries in key order: all of them, unless there is a `limit`. It sees what has been set but not yet committed.
     * @returns {T.StateEntry[]}
     */
    list(prefix?: string, { after, limit }?: {
        after?: string | undefined;
        limit?: number | undefined;
    }): T.StateEntry[];
    /**
     * The mail of at least that priority that this call has not been given.
     * What the handler does not `ack` is delivered later as usual.
     * @param {T.Priority} minPriority
     */
    pollMail(minPriority: T.Priority): T.Delivery[];
    /**
     * Acknowledges polled mail with the outcome, so that it comes again if the handler fails.
     * @param {T.Delivery} message
     */
    ack({ deliveryId }: T.Delivery): void;
    /**
     * Polls such mail as it arrives while the handler awaits something, and gives it to `listener`.
     * @param {T.Priority} minPriority
     * @param {(message: T.Delivery) => void} listener
     * @returns {() => void} stops it before the handler's end
     */
    onMail(minPriority: T.Priority, listener: (message: T.Delivery) => void): () => void;
}
