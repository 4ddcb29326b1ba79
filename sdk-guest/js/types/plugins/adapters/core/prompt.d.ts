import type { Delivery } from "macp-host";
/** @param {string} text */
export declare function clip(text: string, limit?: number): string;
/**
 * Quotes a message as JSON, so that its content cannot pass for anything but its sender's words.
 * @param {Delivery} message
 */
export declare function quote({ from, channelId, priority, type, messageId, replyTo, content }: Delivery): string;
/**
 * A direct message reads as a user's would. Any other needs its envelope to make sense.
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
 * What is to be answered: as a text, or for something that takes named values. `why` is for the error if it has none.
 * @typedef {{ text: string, fields(why: string): Record<string, unknown> }} Question
 */
/**
 * @param {Delivery} message
 * @returns {Question}
 */
export declare function questionIn(message: Delivery): Question;
/**
 * @param {string} text
 * @param {unknown} otherwise
 */
export declare function parseOr(text: string, otherwise: unknown): any;
