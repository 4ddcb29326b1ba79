import type { Delivery } from "macp-host";
/**
 * Shortens a text to the limit without splitting a character, and says so in the text.
 * @param {string} text
 */
export declare function clip(text: string, limit?: number): string;
/**
 * Quotes a message as JSON, so that its content cannot pass for anything but its sender's words.
 * @param {Delivery} message
 */
export declare function quote({ from, channelId, priority, type, messageId, replyTo, content }: Delivery): string;
/**
 * Returns the bare content of a direct message. A reply or a channel's message is quoted, since it needs its envelope.
 * @param {Delivery} message
 */
export declare function textOf(message: Delivery): string;
/**
 * Quotes something from a run, such as `run.all()`, for a prompt.
 * @param {unknown} value
 */
export declare function asData(value: unknown): string;
export type Question = {
    text: string;
    fields(why: string): Record<string, unknown>;
};
/**
 * The input to answer, in two forms: `text`, and `fields` for a framework that takes named values.
 * `fields` throws if the input has no named values, and `why` says in that error why they are needed.
 * @typedef {{ text: string, fields(why: string): Record<string, unknown> }} Question
 */
/**
 * @param {Delivery} message
 * @returns {Question}
 */
export declare function questionIn(message: Delivery): Question;
/**
 * Parses JSON, and returns `otherwise` if the text is not valid.
 * @param {string} text
 * @param {unknown} otherwise
 */
export declare function parseOr(text: string, otherwise: unknown): any;
/**
 * Converts an answer to a message's content and send options: a string as it is, and anything else as JSON.
 * @param {unknown} value
 * @returns {[content: string, options: { contentType?: "application/json" }]}
 */
export declare function contentOf(value: unknown): [content: string, options: {
    contentType?: "application/json";
}];
/** @param {unknown} value */
export declare const isNothing: (value: unknown) => value is "" | null | undefined;
