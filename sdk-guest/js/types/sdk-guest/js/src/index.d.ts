export { Context, HOST_AGENT_ID } from "./context.js";
export { MacpError, Permanent, Refuse, RetryAfter } from "./errors.js";
export { activeContext, agent, beforeToolCall, manageModels, onMessage, onRun, onSending, onSent, onStart, onTask, onTimer, onTool, } from "./handlers.js";
export { newId } from "./id.js";
export * as ops from "./operations.gen.js";
export { Run } from "./runs.js";
export { noticeOf } from "./tasks.js";
export * from "./types.gen.js";
export type Said = import("./runs.js").Said;
/** @typedef {import("./runs.js").Said} Said */
