import type * as T from "./types.gen.js";
import type { Context, Work } from "./context.js";
/** @import * as T from "./types.gen.js" */
/** @import { Context, Work } from "./context.js" */
/**
 * Returns the change that a watch reports. It returns undefined for any other message, even one that imitates a notice.
 * @param {T.Delivery} message
 * @returns {T.Notice | undefined}
 */
export declare function noticeOf({ from, type, content }: T.Delivery): T.Notice | undefined;
/**
 * Starts a task, runs the handler, and completes the task with the result. A `Permanent` error blocks the task.
 * @param {Context} c
 * @param {Work} work
 * @param {string} taskId
 * @param {(c: Context, task: T.Task) => string | Promise<string>} handler
 */
export declare function workOnTask(c: Context, work: Work, taskId: string, handler: (c: Context, task: T.Task) => string | Promise<string>): Promise<void>;
