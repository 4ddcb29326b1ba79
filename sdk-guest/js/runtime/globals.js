// The globals that packages written for browsers and edge runtimes expect.

// This import comes first, since a polyfill may keep the Promise.prototype.then that it finds.
import { bind } from "./async_hooks.js";
import "core-js/actual/url/index.js";
// Import the bare module, since its usual entry point also replaces the engine's Map and Set.
import "core-js/modules/web.structured-clone.js";
import * as streams from "web-streams-polyfill";
import { Blob, File } from "./blob.js";
import { Request, Response } from "./bodies.js";
import { console } from "./console.js";
import * as events from "./events.js";
import { fetch } from "./fetch.js";
import { FormData } from "./form.js";
import { Headers } from "./headers.js";
import "./locale.js";
import { clearTimeout, setInterval, setTimeout } from "./loop.js";
import { crypto, random } from "./random.js";
import { CryptoKey, subtle } from "./subtle.js";
import { TextDecoder, TextDecoderStream, TextEncoder, TextEncoderStream } from "./text.js";

/** @type {Record<string, string>} */
const env = {};
const enqueue = queueMicrotask;
const sinceBuild = performance.now.bind(performance);
const clock = { timeOrigin: Date.now(), now: sinceBuild };

Math.random = random;
Object.assign(globalThis, events, streams, {
  self: globalThis,
  global: globalThis,
  console,
  crypto: { ...crypto, subtle },
  CryptoKey,
  performance: clock,
  process: { env },
  queueMicrotask: (/** @type {() => void} */ fn) => enqueue(bind(fn)),
  setTimeout,
  setInterval,
  clearTimeout,
  clearInterval: clearTimeout,
  TextEncoder,
  TextDecoder,
  TextEncoderStream,
  TextDecoderStream,
  fetch,
  Headers,
  Request,
  Response,
  Blob,
  File,
  FormData,
});

// structuredClone tells by these tags what it can copy, and throws for the rest.
for (const [name, Class] of Object.entries({ Blob, File, FormData, Headers, Request, Response, CryptoKey })) {
  Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: name, configurable: true });
}

if (typeof $intl === "function") $intl();

/**
 * Sets up what a new instance cannot take from the build's snapshot: its clock and its environment.
 * @param {Record<string, string>} variables
 */
export function initInstance(variables) {
  const start = sinceBuild();
  Object.assign(clock, { timeOrigin: Date.now(), now: () => sinceBuild() - start });
  Object.assign(env, variables);
}
