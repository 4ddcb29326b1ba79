import type { Context, HistoryEntry } from "macp-host";
export type Dialect<M> = {
    fromText: (role: "user" | "assistant" | "system", text: string) => M;
    /**
     * "user", "assistant" or "system" for an ordinary message, "call" for one
     * that calls tools, "reasoning", or anything else for a tool's result
     */
    roleOf: (message: M) => string;
    textOf: (message: M) => string;
    /**
     * whether a model stopped in the middle of the message
     */
    isCutOff?: (message: M) => boolean;
    /**
     * for a framework whose messages are instances of classes
     */
    toPlain?: (message: M) => unknown;
    fromPlain?: (plain: any) => M;
};
/**
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 * @returns {HistoryEntry[]}
 */
export declare function entriesOf<M>(messages: M[], { roleOf, textOf, toPlain }: Dialect<M>): HistoryEntry[];
/**
 * The history of the current turn's conversation.
 * @template M
 */
export declare class History<M> {
    #private;
    /**
     * @param {Context} c
     * @param {Dialect<M>} dialect
     * @param {number} maxBytes how much to read; with 0, nothing is read or stored
     */
    constructor(c: Context, dialect: Dialect<M>, maxBytes: number);
    /** Returns the newest messages. The host's notes and abridged entries have only a text. */
    read(): any[];
    /**
     * Stores the conversation as the framework has left it. If the framework has edited, removed or summarized
     * messages that `read` returned, the history starts over from its version. That would hide the exchanges of turns
     * that ended while this turn waited, so after such an exchange only this turn's own messages are added.
     * @param {M[]} messages
     * @param {string[]} steering
     */
    update(messages: M[], steering: string[]): void;
    /**
     * @param {M[]} messages
     * @param {string[]} steering urgent messages, which go before the answer that they led to
     */
    append(messages: M[], steering?: string[], restart?: boolean): void;
}
/**
 * Fails a turn that has no answer because its work stopped short. Its sender would otherwise wait for ever.
 * @template M
 * @param {M[]} messages
 * @param {Dialect<M>} dialect
 */
export declare function checkFinished<M>(messages: M[], { roleOf, isCutOff }: Dialect<M>): void;
/**
 * Returns the text in a message's content, which is a string or a list of parts. Other parts are named by their type.
 * @param {unknown} content
 */
export declare function textIn(content: unknown): string;
