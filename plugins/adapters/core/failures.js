// What a model's failure means for the message.

import { MacpError, Permanent, RetryAfter } from "macp-host";
import { clip, parseOr } from "./prompt.js";

/**
 * `passing` says that it is worth a retry, and `delayMs` is the API's Retry-After, or 0.
 * @typedef {{ outcome: Error, passing: boolean, delayMs: number }} Failure
 */

/**
 * @param {string} reason
 * @returns {Failure}
 */
const lasting = (reason) => ({ outcome: new Permanent(reason), passing: false, delayMs: 0 });

/**
 * @param {URL} url
 * @param {Response} response
 * @param {string} body
 * @returns {Failure}
 */
export function judgeResponse(url, { status, headers }, body) {
  // Only the host knows whether it added a key. The body is left out, since it often quotes a part of one.
  if (status === 401)
    return lasting(
      `the model's API wants a valid key (status 401); ${keyAdvice(url.pathname.endsWith("/messages"), url.origin)}`,
    );
  const reason = `the model's API answered with status ${status}: ${clip(String(parseOr(body, null)?.error?.message ?? body), 500)}`;
  if (status !== 429 && status < 500) return lasting(reason);
  const delayMs = parseRetryAfter(headers.get("retry-after") ?? "");
  return {
    outcome: delayMs ? Object.assign(new RetryAfter(delayMs), { message: reason }) : new Error(reason),
    passing: true,
    delayMs,
  };
}

/**
 * Sorts the errors of a request that got no whole response.
 * @param {URL} url
 * @param {unknown} error
 * @returns {Failure}
 */
export function judgeError(url, error) {
  const cause = error instanceof Error && error.cause instanceof MacpError ? error.cause : undefined;
  const reason = `calling the model: ${cause?.message ?? error}`;
  switch (cause?.reasonCode) {
    case "MACP_ERR_FORBIDDEN":
      return lasting(`${reason}; in macp.yaml, add to this plugin's entry: permissions: {http: ["${url.origin}"]}`);
    case "MACP_ERR_TOO_LARGE":
    case "MACP_ERR_INVALID":
      return lasting(reason);
    default:
      return { outcome: new Error(reason), passing: true, delayMs: 0 };
  }
}

/**
 * Reads seconds or a date, and gives 0 for anything else. The bounds keep a
 * faulty server from making the plugin spin or stall.
 * @param {string} header
 */
function parseRetryAfter(header) {
  const ms = /^\d+$/.test(header)
    ? Number(header) * 1000
    : header.endsWith("GMT")
      ? Date.parse(header) - Date.now()
      : NaN;
  return Number.isNaN(ms) ? 0 : Math.min(Math.max(ms, 1000), 3_600_000);
}

/**
 * @param {boolean} anthropic
 * @param {string} origin
 */
function keyAdvice(anthropic, origin = anthropic ? "https://api.anthropic.com" : "https://api.openai.com") {
  const secret = anthropic
    ? `env: ANTHROPIC_API_KEY, origin: "${origin}", header: x-api-key`
    : `env: OPENAI_API_KEY, origin: "${origin}", prefix: "Bearer "`;
  return `in macp.yaml, this plugin's entry needs secrets: [{${secret}}], and the host needs the key in that variable`;
}

/**
 * A client that finds no key fails before any request, with advice for Node.js. This gives that for a plugin.
 * @param {unknown} error
 */
export function explainMissingKey(error) {
  const text = error instanceof Error && !(error instanceof Permanent) ? error.message : "";
  if (!/(OpenAI|Anthropic) API key (is missing|not found)|Missing credentials/.test(text)) return error;
  return new Permanent(`the model's client found no key; ${keyAdvice(text.includes("Anthropic"))}`, { cause: error });
}
