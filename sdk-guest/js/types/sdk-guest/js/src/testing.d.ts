import "core-js/actual/typed-array/from-base64.js";
import "core-js/actual/typed-array/to-base64.js";
import type * as T from "./types.gen.js";
export type Options = {
    agentId?: string;
    config?: unknown;
    granted?: string[];
    /**
     * answers the direct calls other than questions and
     * reads of state, of conversations and of runs
     */
    operations?: Record<string, (input: any) => unknown>;
    /**
     * answers questions at once; without it, a handler waits until
     * the test delivers a reply
     */
    answer?: import("./fake-turns.js").Answerer;
};
/** @import * as T from "./types.gen.js" */
/**
 * @typedef {object} Options
 * @property {string} [agentId]
 * @property {unknown} [config]
 * @property {string[]} [granted]
 * @property {Record<string, (input: any) => unknown>} [operations] answers the direct calls other than questions and
 *   reads of state, of conversations and of runs
 * @property {import("./fake-turns.js").Answerer} [answer] answers questions at once; without it, a handler waits until
 *   the test delivers a reply
 */
/**
 * Starts the plugin on a fake host, which keeps state and collects effects.
 * Each host evaluates the plugin's own modules anew, and has its own config, handlers and state.
 * @param {() => Promise<unknown>} load imports the plugin
 * @param {Options} options
 */
export declare function testHost(load: () => Promise<unknown>, options?: Options): Promise<{
    state: Map<string, unknown>;
    /**
     * Returns the `history` and the `state` of a conversation, by default those of the last message's.
     * @param {T.Conversation} [conversation]
     */
    conversation: (conversation?: T.Conversation) => {
        history: T.HistoryEntry[];
        state: Map<string, unknown>;
    } | {
        history: never[];
        state: Map<any, any>;
    };
    /**
     * Resolves when the handler has ended or waits for an answer. A reply to a question in `sent` resumes the handler
     * that has asked it; a reply of type "macp.failed" fails the question.
     * @param {Partial<T.Delivery>} message
     */
    deliver(message: Partial<T.Delivery>): Promise<import("./fake-turns.js").Result>;
    /**
     * @param {string} name
     * @param {unknown} data
     */
    fire: (name: string, data?: unknown) => Promise<import("./fake-turns.js").Result>;
    /**
     * @param {string} name
     * @param {unknown} args
     */
    callTool: (name: string, args?: unknown) => Promise<T.ToolOutput & {
        effects: T.Effect[];
        said: import("./runs.js").Said[];
        sent: any[];
    }>;
    /**
     * @param {string} name
     * @param {T.SendEvent | T.ToolEvent} event
     */
    hook: (name: string, event: T.SendEvent | T.ToolEvent) => Promise<T.HookOutput>;
    /**
     * Starts a run with the plugin as its first participant.
     * @param {unknown} inputs
     * @param {{ others?: string[], modeName?: string }} options
     */
    seat(inputs?: unknown, { others, modeName }?: {
        others?: string[];
        modeName?: string;
    }): {
        bootstrap: T.Bootstrap;
        /**
         * Adds a message, with keys in camelCase, and calls `onRun`.
         * @param {string} sender
         * @param {string} messageType
         * @param {object} payload
         */
        say(sender: string, messageType: string, payload: object): Promise<T.RunOutput & {
            effects: T.Effect[];
            said: import("./runs.js").Said[];
            sent: any[];
        }>;
        /** Ends the run, and calls `onRun`. */
        end(status?: string): Promise<T.RunOutput & {
            effects: T.Effect[];
            said: import("./runs.js").Said[];
            sent: any[];
        }>;
    };
}>;
/**
 * Starts the plugin, and runs the turn in a file from `macp-host turns export`. The file answers the handler's direct
 * calls, its questions and its `fetch`. It rejects if the handler makes a call that is not in the file.
 *
 * The result is that of `deliver`, with two more fields. `unused` has the recorded calls that the handler did not make.
 * `differed` has the calls that got the result of a recorded call with another input, as one with a timestamp does.
 * @param {() => Promise<unknown>} load imports the plugin
 * @param {string | URL} path
 * @param {Omit<Options, "answer">} options these take precedence over the file
 */
export declare function replayTurn(load: () => Promise<unknown>, path: string | URL, options?: Omit<Options, "answer">): Promise<{
    deliveryId?: string | undefined;
    effects: T.Effect[];
    error?: string;
    permanent?: boolean;
    retryAfterMs?: number;
    moveTo?: T.Conversation;
    said: import("./runs.js").Said[];
    waiting?: boolean;
    sent: any[];
    unused: import("./fake-recording.js").Call[];
    differed: {
        input: any;
        recorded: import("./fake-recording.js").Call;
    }[];
}>;
