// The SDK keeps a plugin's handlers, its settings and its host in globals. For
// ./testing.js, this gives each test host its own, as each real instance has.

import { AsyncLocalStorage } from "node:async_hooks";
import { register } from "node:module";
import { agent, handlers } from "./handlers.js";
import { link } from "./link.js";

/** @typedef {Record<"agent" | "handlers" | "link", any>} Instance */

/** @type {AsyncLocalStorage<Instance>} */
const current = new AsyncLocalStorage();

/**
 * Holds whatever is set before the first host starts, such as the handlers of a plugin that the test imports itself.
 * @type {Instance}
 */
const common = { agent: { ...agent }, handlers: { ...handlers }, link: { ...link } };
/** The instance that code sees when it runs outside any test host's call. */
let latest = common;

for (const [name, globals] of /** @type {[keyof Instance, object][]} */ (Object.entries({ agent, handlers, link }))) {
  for (const key of Object.keys(globals)) {
    Object.defineProperty(globals, key, {
      get: () => (current.getStore() ?? latest)[name][key],
      set(value) {
        (current.getStore() ?? latest)[name][key] = value;
      },
    });
  }
}

/** The number of the test host that is loading its plugin, or 0. It is shared with ./reload-hooks.js. */
const loading = new Int32Array(new SharedArrayBuffer(4));
let started = 0;
/** @type {Promise<unknown>} */
let lastStart = Promise.resolve();

/**
 * Makes an instance, in which `start` evaluates the plugin's own modules anew.
 * @param {() => Promise<unknown>} start
 * @returns {Promise<<R>(call: () => R) => R>} runs a call in the instance
 */
export async function startInstance(start) {
  const { tools, hooks, namedTimers } = common.handlers;
  const instance = {
    agent: { ...common.agent },
    handlers: { ...common.handlers, tools: new Map(tools), hooks: new Map(hooks), namedTimers: new Map(namedTimers) },
    link: { ...common.link },
  };
  // Instances start one at a time, since the module hooks can tell them apart only by `loading`.
  const thisStart = lastStart.then(async () => {
    if (started === 1) register("./reload-hooks.js", { parentURL: import.meta.url, data: loading });
    Atomics.store(loading, 0, started);
    started++;
    latest = instance;
    try {
      await current.run(instance, start);
    } catch (error) {
      if (started > 1 && error instanceof Error && error.message.includes("has no handler")) {
        error.message +=
          ". If it has one, this runner did not evaluate the plugin anew: use node --test, or one testHost in each file";
      }
      throw error;
    } finally {
      Atomics.store(loading, 0, 0);
    }
  });
  lastStart = thisStart.catch(() => {});
  await thisStart;
  return (call) => current.run(instance, call);
}
