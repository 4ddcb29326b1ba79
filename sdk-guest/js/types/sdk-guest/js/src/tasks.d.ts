import type * as T from "./types.gen.js";
import type { Context, Work } from "./context.js";
/** @import * as T from "./types.gen.js" */
/** @import { Context, Work } from "./context.js" */
/**
 * The change that a watch reports. It is undefined for any other message, also for one that imitates a notice.
 * @param {T.Delivery} message
 * @returns {T.Notice | undefined}
 */
export declare function noticeOf({ from, type, content }: T.Delivery): T.Notice | undefined;
/**
 * @param {Context} c
 * @param {Work} work
 * @param {string} taskId
 * @param {(c: Context, task: T.Task) => string | Promise<string>} handler
 */
export declare function workOn(c: Context, work: Work, taskId: string, handler: (c: Context, task: T.Task) => string | Promise<string>): Promise<void>;
