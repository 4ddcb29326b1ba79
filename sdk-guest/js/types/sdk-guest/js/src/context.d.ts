import { Run } from "./runs.js";
import type * as T from "./types.gen.js";
export type SendOptions = Omit<T.SendDirectInput, "destinationAgentId" | "content">;
export type Changes = Map<string, string | undefined>;
/** @import * as T from "./types.gen.js" */
/** @typedef {Omit<T.SendDirectInput, "destinationAgentId" | "content">} SendOptions */
/** @typedef {Map<string, string | undefined>} Changes a key's new value as JSON, or undefined if it is deleted */
/** The agent id from which the host sends notices. It takes no replies. */
export declare const HOST_AGENT_ID = "macp:host";
/** The effects and state changes that one handler has collected so far. */
export declare class Work {
    earlierWrites: Changes;
    /** @type {T.Effect[]} */
    effects: T.Effect[];
    /** The size of the effects as JSON. */
    size: number;
    /** @type {Changes} */
    written: Changes;
    /** @type {Changes} */
    conversationWritten: Changes;
    /** Whether the next handler must wait for the commit: to see a conversation's changes, or what became of optional ones. */
    endsBatch: boolean;
    /** @type {T.Conversation | undefined} */
    moveTo: T.Conversation | undefined;
    /** @type {(() => void)[]} */
    cleanUps: (() => void)[];
    ended: boolean;
    /** @param {Changes} earlierWrites the uncommitted changes of earlier handlers in the same batch */
    constructor(earlierWrites?: Changes);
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
    /** The conversation of the current message, if the plugin is concurrent. */
    conversation: T.Conversation | undefined;
    /**
     * @param {Work} work
     * @param {{ message?: T.Delivery, caller?: string, conversation?: T.Conversation }} origin
     */
    constructor(work: Work, { message, caller, conversation }: {
        message?: T.Delivery;
        caller?: string;
        conversation?: T.Conversation;
    });
    /**
     * Adds an effect of any kind. An optional effect is skipped if the host refuses it. This handler's own reads see
     * an optional change to state, and other handlers see it only once it has committed.
     * @template {keyof T.Effects} Op
     * @param {Op} op
     * @param {T.Effects[Op]} input
     */
    do<Op extends keyof T.Effects>(op: Op, input: T.Effects[Op], { optional }?: {
        optional?: boolean | undefined;
    }): void;
    /**
     * Replies directly to the sender of the current message, which needs no grant. A reply to the host does nothing.
     * @param {string} content
     * @param {SendOptions} [options]
     */
    reply(content: string, options?: SendOptions): void;
    /**
     * Sends a message to an agent and returns its id, which a reply will have in `replyTo`.
     * @param {string} agentId
     * @param {string} content
     * @param {SendOptions} [options]
     */
    send(agentId: string, content: string, options?: SendOptions): string;
    /**
     * Sends a question at once, and resolves to the first reply from that agent. The wait may take days: the host ends
     * the call meanwhile, and replays the handler when the answer has come. It rejects with a `MacpError` whose
     * `reasonCode` is MACP_ERR_NO_ANSWER if the agent fails, or if the time runs out.
     * @param {string} agentId
     * @param {string} content
     * @param {Omit<T.AskInput, "agentId" | "content" | "timeoutMs"> & { timeout?: number }} [options] `timeout` is in
     *   milliseconds, and is 30 days by default
     * @returns {Promise<T.Delivery>}
     */
    ask(agentId: string, content: string, { timeout, ...options }?: Omit<T.AskInput, "agentId" | "content" | "timeoutMs"> & {
        timeout?: number;
    }): Promise<T.Delivery>;
    /**
     * Returns a key for a request's `Idempotency-Key` header, which is the same in every attempt at this turn.
     * @param {string} [name] the same name gives the same key; without one, each call gives the turn's next key
     * @returns {string}
     */
    idempotencyKey(name?: string): string;
    /**
     * Sends a message to a channel that the agent is in, and returns the message's id.
     * @param {string} channelId
     * @param {string} content
     * @param {SendOptions} [options]
     */
    broadcast(channelId: string, content: string, options?: SendOptions): string;
    /**
     * Sets a durable timer, or replaces the timer of that name.
     * @param {string} name
     * @param {number} afterMs
     * @param {unknown} [data]
     */
    schedule(name: string, afterMs: number, data?: unknown): void;
    /**
     * Cancels a timer.
     * @param {string} name
     */
    unschedule(name: string): void;
    /**
     * Returns a run for use outside `onRun`, such as in a timer that was given `run.bootstrap` as its data.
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
     * Returns a key's value, or undefined. It sees changes that are not yet committed.
     * @param {string} key
     * @param {{ peek?: boolean }} [options] with `peek`, it is no conflict if another conversation changes the key
     * @returns {any}
     */
    get(key: string, { peek }?: {
        peek?: boolean;
    }): any;
    /**
     * Sets a key's value. Null or undefined deletes the key.
     * @param {string} key
     * @param {unknown} value anything that JSON can hold
     */
    set(key: string, value: unknown): void;
    /** @param {string} key */
    delete(key: string): void;
    /**
     * Returns the entries with that prefix in key order, up to `limit`. It sees changes that are not yet committed.
     * @returns {T.StateEntry[]}
     */
    list(prefix?: string, { after, limit }?: {
        after?: string | undefined;
        limit?: number | undefined;
    }): T.StateEntry[];
    /**
     * Returns the newest exchanges of the conversation that fit, oldest first, without what this handler has appended.
     * @param {number} [maxBytes] by default 64 KiB
     */
    history(maxBytes?: number): T.HistoryEntry[];
    /**
     * Adds entries to the conversation's history.
     * @param {T.HistoryEntry[]} entries
     * @param {{ restart?: boolean }} [options] `restart` makes `history` begin with these entries, as after a summary
     */
    appendHistory(entries: T.HistoryEntry[], options?: {
        restart?: boolean;
    }): void;
    /**
     * Like `get`, for the state that is private to the conversation.
     * @param {string} key
     * @param {{ peek?: boolean }} [options]
     * @returns {any}
     */
    conversationGet(key: string, { peek }?: {
        peek?: boolean;
    }): any;
    /**
     * Like `set`, for the state that is private to the conversation.
     * @param {string} key
     * @param {unknown} value
     */
    conversationSet(key: string, value: unknown): void;
    /**
     * Has a concurrent plugin's message come again in another conversation. The handler's effects are dropped.
     * @param {T.Conversation} conversation a `name` alone is a conversation that the agent names itself
     */
    moveTo(conversation: T.Conversation): void;
    /**
     * Returns the waiting messages of at least that priority which this call has not been given yet.
     * A message that the handler does not `ack` is delivered later as usual.
     * @param {T.Priority} minPriority
     */
    pollMail(minPriority: T.Priority): T.Delivery[];
    /**
     * Acknowledges a polled message as an effect, so that it is delivered again if the handler fails.
     * @param {T.Delivery} message
     */
    ack({ deliveryId }: T.Delivery): void;
    /**
     * Calls `listener` with each message of at least that priority that arrives while the handler awaits something.
     * @param {T.Priority} minPriority
     * @param {(message: T.Delivery) => void} listener
     * @returns {() => void} stops listening before the handler ends
     */
    onMail(minPriority: T.Priority, listener: (message: T.Delivery) => void): () => void;
}
