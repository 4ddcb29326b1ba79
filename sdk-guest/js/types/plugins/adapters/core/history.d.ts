import type { Context } from "macp-host";
/** A part of the plugin's state that drops the least recently written entry when it is full. */
export declare class BoundedStore {
    #private;
    /** @param {string} name */
    constructor(name: string);
    /**
     * @param {Context} c
     * @param {string} key
     */
    get(c: Context, key: string): any;
    /**
     * @param {Context} c
     * @param {string} key
     * @param {unknown} value undefined deletes it
     */
    set(c: Context, key: string, value: unknown): void;
}
export type Dialect<M> = {
    fromUser(text: string): M;
    roleOf(message: M): string;
};
/**
 * How to read one framework's messages. `roleOf` gives "user", "assistant" or
 * "system" for an ordinary message, and anything else for a tool's call or result.
 * @template M
 * @typedef {{ fromUser(text: string): M, roleOf(message: M): string }} Dialect
 */
/** @param {unknown} value */
export declare const sizeOf: (value: unknown) => number;
/**
 * Returns a leading system message and the newest exchanges that fit. An exchange starts with a user's message. It is
 * kept whole, since an API refuses a tool's result without its call.
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 * @param {number} room in bytes
 */
export declare function newestThatFit<M>(messages: M[], { roleOf }: Dialect<M>, room: number): M[];
/**
 * Inserts urgent mail into the history, before the answer that it led to.
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 * @param {string[]} steering
 */
export declare function withSteering<M>(messages: M[], { fromUser, roleOf }: Dialect<M>, steering: string[]): M[];
