// The first module of every bundle. It joins the SDK to the engine's glue.

import { awaken } from "./globals.js";
import { handleHook, handleMessages, handleRunEvents, handleStart, handleTimer, handleTool } from "../src/calls.js";
import { link } from "../src/link.js";
import { host } from "./host.js";
import { mailWatchers, settle } from "./loop.js";
import { summarize } from "./stack.js";

link.call = host;
link.summarize = (error) => {
  // The engine throws null when it has no room even for an error. The call
  // fails as a whole, so that the host names its limit and drops the instance.
  if (error === null || (error instanceof Error && error.name === "InternalError" && error.message === "out of memory"))
    throw error;
  return summarize(error);
};
link.watchMail = (minPriority, wake) => {
  const watcher = { minPriority, wake };
  mailWatchers.add(watcher);
  return () => void mailWatchers.delete(watcher);
};

/** The plugin's own modules. */
let main = async () => {};

/** @type {((input: any) => Promise<unknown>)[]} */
const exported = [
  (input) => {
    awaken(input.env);
    return handleStart(input, main);
  },
  handleMessages,
  handleTimer,
  handleRunEvents,
  handleTool,
  handleHook,
];

Object.assign(globalThis, {
  $main: (/** @type {typeof main} */ modules) => (main = modules),
  $fail: (/** @type {unknown} */ error) => host("fail", summarize(error)),
  /** @param {number} index */
  $macp(index) {
    try {
      host("output", JSON.stringify(settle(exported[index](JSON.parse(host("input"))))));
    } catch (error) {
      host("fail", summarize(error));
    }
  },
});
