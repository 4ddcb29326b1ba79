// Every framework reaches its model through fetch, whatever its own hooks are.
// So this module wraps fetch, to add urgent mail to a prompt, cancel a call on an interrupt, and retry in an outage.

import { currentExchange } from "./exchange.js";
import { classifyError, classifyResponse } from "./failures.js";
import { parseOr } from "./prompt.js";
import { isStandIn, standIn } from "./standin.js";

/** @import { Exchange, Note } from "./exchange.js" */
/** @typedef {RequestInit & { body: string }} Init */

/** The field that holds the prompt, by the end of an API's path. */
const PROMPT_FIELDS = { "/chat/completions": "messages", "/responses": "input", "/v1/messages": "messages" };

// An outage that outlasts either of these is left to the host's retries, which keep no instance waiting.
const MAX_RETRIES = 2;
const MAX_DELAY_MS = 20_000;

/** Stops a framework that repeats a failed request whatever the status. */
const MAX_REPEATS = 16;

// When LangChain streams, it tries to download a tokenizer to estimate its usage, and then logs this warning for every
// message.
const { warn } = console;
console.warn = (...args) => {
  if (!String(args[0]).startsWith("Failed to calculate number of tokens")) warn(...args);
};

const originalFetch = globalThis.fetch;

globalThis.fetch = async (input, init) => {
  const exchange = currentExchange();
  if (!exchange || input instanceof Request || typeof init?.body !== "string") return originalFetch(input, init);
  const url = new URL(input);
  const field = Object.entries(PROMPT_FIELDS).find(([path]) => url.pathname.endsWith(path))?.[1];
  if (!field || !parseOr(init.body, null)?.[field]?.length) return originalFetch(input, init);
  return callModel(exchange, url, /** @type {Init} */ (init), field);
};

/**
 * Calls a model, retries a temporary failure, and records a final failure in the exchange.
 * @param {Exchange} exchange
 * @param {URL} url
 * @param {Init} init
 * @param {string} field
 */
async function callModel(exchange, url, init, field) {
  // The framework gets to see a failure, as it may have another model to turn to.
  // If it repeats the request, it gets a status that no client retries.
  const requestKey = `${url} ${init.body}`;
  const earlier = exchange.failures.get(requestKey);
  if (earlier) {
    exchange.repeats++;
    if (exchange.repeats <= MAX_REPEATS) return errorResponse(400, earlier);
    exchange.end(earlier);
  }

  const signal = AbortSignal.any([exchange.signal, ...(init.signal ? [init.signal] : [])]);
  for (let retries = 0; ; retries++) {
    const { response, error, failure } = await attempt(exchange, url, { ...init, signal }, field);
    if (failure?.retryable && retries < MAX_RETRIES && failure.delayMs <= MAX_DELAY_MS) {
      await new Promise((resolve) => setTimeout(resolve, failure.delayMs || (retries + 1) * 1000));
      continue;
    }
    if (failure) exchange.failures.set(requestKey, failure.outcome);
    else exchange.failures.clear();
    if (!response) throw error;
    return response;
  }
}

/**
 * Makes the request, and makes it again for each interrupt.
 * @param {Exchange} exchange
 * @param {URL} url
 * @param {Init & { signal: AbortSignal }} init
 * @param {string} field
 */
async function attempt(exchange, url, init, field) {
  for (;;) {
    init.signal.throwIfAborted();
    const stopListening = exchange.listen();
    const interrupt = new AbortController();
    exchange.calls.add(interrupt);
    try {
      const body = addNotes(init.body, field, exchange.notes);
      const signal = AbortSignal.any([init.signal, interrupt.signal]);
      const upstream = isStandIn(url) ? standIn(body) : await originalFetch(url, { ...init, body, signal });
      // Read a stream to its end first, since the framework could not undo the start of a stream that is cancelled.
      const content = await upstream.arrayBuffer();
      const headers = new Headers(upstream.headers);
      const failure = upstream.ok ? undefined : classifyResponse(url, upstream, new TextDecoder().decode(content));
      if (failure) forbidRetry(headers);
      // The API's own error often quotes a part of the key, and a framework would log it.
      if (failure && upstream.status === 401) return { response: errorResponse(401, failure.outcome), failure };
      return { response: new Response(content, { status: upstream.status, headers }), failure };
    } catch (error) {
      init.signal.throwIfAborted();
      if (!interrupt.signal.aborted) return { error, failure: classifyError(url, error) };
    } finally {
      exchange.calls.delete(interrupt);
      stopListening();
    }
  }
}

/**
 * @param {number} status
 * @param {Error} reason
 */
const errorResponse = (status, { message }) => Response.json({ error: { message } }, { status });

/**
 * Tells a model's client not to retry, since `callModel` does that.
 * @param {Headers} headers
 */
function forbidRetry(headers) {
  headers.delete("retry-after");
  headers.delete("retry-after-ms");
  headers.set("x-should-retry", "false");
}

/**
 * Adds the notes to a request. A note keeps its place while the prompt only grows.
 * @param {string} body
 * @param {string} field
 * @param {Note[]} notes
 */
function addNotes(body, field, notes) {
  if (notes.length === 0) return body;
  const request = JSON.parse(body);
  /** @type {unknown[]} */
  const prompt = typeof request[field] === "string" ? [{ role: "user", content: request[field] }] : request[field];
  const groups = prompt.map((message) => [message]);
  for (const note of notes) {
    if (!note.place || JSON.stringify(prompt[note.place.index]) !== note.place.message) {
      note.place = { index: prompt.length - 1, message: JSON.stringify(prompt.at(-1)) };
    }
    groups[note.place.index].push({ role: "user", content: note.text });
  }
  return JSON.stringify({ ...request, [field]: groups.flat() });
}
