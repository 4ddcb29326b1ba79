// The first module of every bundle. It joins the SDK to the engine's glue.

import { initInstance } from "./globals.js";
import { handleHook, handleMessages, handleRunEvents, handleStart, handleTimer, handleTool } from "../src/calls.js";
import { link } from "../src/link.js";
import { host } from "./host.js";
import { mailWatchers, pendingRequests, settle } from "./loop.js";
import { reseed } from "./random.js";
import { summarize } from "./stack.js";

link.call = host;
link.summarize = (error) => {
  // The engine throws null when it has no room even for an error. The call
  // fails as a whole, so that the host names its limit and drops the instance.
  const outOfMemory = error instanceof Error && error.name === "InternalError" && error.message === "out of memory";
  if (error === null || outOfMemory) throw error;
  return summarize(error);
};
link.watchMail = (minPriority, wake) => {
  const watcher = { minPriority, wake };
  mailWatchers.add(watcher);
  return () => void mailWatchers.delete(watcher);
};
link.whenReady = (requestId) =>
  new Promise((resolve) => {
    const end = () => void pendingRequests.delete(requestId);
    pendingRequests.set(requestId, { wake: () => resolve(end()), end });
  });

/** Evaluates the plugin's own modules. The bundle sets it with `$main`. */
let main = async () => {};

/**
 * The handlers of the ABI's exports, in the order in which the glue numbers them.
 * @type {((input: any) => Promise<unknown>)[]}
 */
const exported = [
  (input) => {
    initInstance(input.env);
    return handleStart(input, main);
  },
  handleMessages,
  handleTimer,
  handleRunEvents,
  handleTool,
  handleHook,
];

Object.assign(globalThis, {
  /** @param {typeof main} modules */
  $main(modules) {
    main = modules;
  },
  $fail: (/** @type {unknown} */ error) => host("fail", summarize(error)),
  /** @param {number} index */
  $macp(index) {
    try {
      reseed();
      const input = JSON.parse(host("input"));
      const output = settle(exported[index](input));
      host("output", JSON.stringify(output));
    } catch (error) {
      host("fail", summarize(error));
    }
  },
});
