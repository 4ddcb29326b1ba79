// The JavaScript SDK for plugins of macp-host.
//
//   import { onMessage } from "macp-host";
//   onMessage(async (c, m) => c.reply(m.content.toUpperCase()));
//
// What a handler does through its context commits together with the message's
// acknowledgement, exactly once, or not at all if it throws. The functions of
// `ops` act at once and are not undone. If the plugin has a journal, as it does
// with the http grant, a retry does not repeat a write. The host may replace the
// instance between any two calls, so keep anything that must last in state.

export { Context, HOST_AGENT_ID } from "./context.js";
export { MacpError, Permanent, Refuse, RetryAfter } from "./errors.js";
export {
  activeContext,
  agent,
  beforeToolCall,
  manageModels,
  onMessage,
  onRun,
  onSending,
  onSent,
  onStart,
  onTask,
  onTimer,
  onTool,
} from "./handlers.js";
export { newId } from "./id.js";
export * as ops from "./operations.gen.js";
export { Run } from "./runs.js";
export { noticeOf } from "./tasks.js";
export * from "./types.gen.js";

/** @typedef {import("./runs.js").Said} Said */
