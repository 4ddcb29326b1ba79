import { HOST_AGENT_ID } from "./context.js";
import { MacpError, Permanent, RetryAfter } from "./errors.js";
import { agent } from "./handlers.js";
import { getTask, startTask } from "./operations.gen.js";

/** @import * as T from "./types.gen.js" */
/** @import { Context, Work } from "./context.js" */

/**
 * Returns the change that a watch reports. It returns undefined for any other message, even one that imitates a notice.
 * @param {T.Delivery} message
 * @returns {T.Notice | undefined}
 */
export function noticeOf({ from, type, content }) {
  return from.agentId === HOST_AGENT_ID && NOTICE_TYPES.includes(type) ? JSON.parse(content) : undefined;
}

const NOTICE_TYPES = ["macp.tasks", "macp.memory", "macp.claims"];
const BUSY_WAIT_MS = 200;

/**
 * Starts a task, runs the handler, and completes the task with the result. A `Permanent` error blocks the task.
 * @param {Context} c
 * @param {Work} work
 * @param {string} taskId
 * @param {(c: Context, task: T.Task) => string | Promise<string>} handler
 */
export async function workOnTask(c, work, taskId, handler) {
  const task = startOrResume(taskId);
  if (!task) return;
  try {
    const result = await handler(c, task);
    c.do("complete_task", { taskId, result });
  } catch (error) {
    if (!(error instanceof Permanent)) throw error;
    work.discard();
    c.do("block_task", { taskId, reason: error.message });
  }
}

/**
 * Returns the task if this agent may work on it, and otherwise undefined.
 * @param {string} taskId
 */
function startOrResume(taskId) {
  try {
    return startTask({ taskId }).task;
  } catch (error) {
    if (!(error instanceof MacpError)) throw error;
    if (["MACP_ERR_RATE_LIMITED", "MACP_ERR_UNAVAILABLE"].includes(error.reasonCode)) {
      throw new RetryAfter(BUSY_WAIT_MS);
    }
    const { status, assignedAgentId } = error.metadata;
    if (!status) throw error;
    // An earlier attempt may have started the task and then failed to commit.
    return status === "in-progress" && assignedAgentId === agent.id ? getTask({ taskId }).task : undefined;
  }
}
