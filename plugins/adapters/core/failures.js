// Classifies the failures of a model's API as permanent or worth a retry.

import { MacpError, Permanent, RetryAfter } from "macp-host";
import { clip, parseOr } from "./prompt.js";

/**
 * `outcome` is the error that the handler throws if no retry helps. `delayMs` is the API's Retry-After, or 0.
 * @typedef {{ outcome: Error, retryable: boolean, delayMs: number }} Failure
 */

/**
 * @param {string} reason
 * @returns {Failure}
 */
const permanent = (reason) => ({ outcome: new Permanent(reason), retryable: false, delayMs: 0 });

/**
 * Classifies a response with an error status.
 * @param {URL} url
 * @param {Response} response
 * @param {string} body
 * @returns {Failure}
 */
export function classifyResponse(url, { status, headers }, body) {
  // Only the host knows whether it added a key. The body is left out, since it often quotes a part of one.
  if (status === 401) {
    const anthropic = url.pathname.endsWith("/messages");
    return permanent(`the model's API wants a valid key (status 401); ${keyAdvice(anthropic, url.origin)}`);
  }
  const detail = String(parseOr(body, null)?.error?.message ?? body);
  const reason = `the model's API answered with status ${status}: ${clip(detail, 500)}`;
  if (status !== 429 && status < 500) return permanent(reason);
  const delayMs = parseRetryAfter(headers.get("retry-after") ?? "");
  const outcome = delayMs ? Object.assign(new RetryAfter(delayMs), { message: reason }) : new Error(reason);
  return { outcome, retryable: true, delayMs };
}

/**
 * Classifies the error of a request that got no complete response.
 * @param {URL} url
 * @param {unknown} error
 * @returns {Failure}
 */
export function classifyError(url, error) {
  const cause = error instanceof Error && error.cause instanceof MacpError ? error.cause : undefined;
  const reason = `calling the model: ${cause?.message ?? error}`;
  switch (cause?.reasonCode) {
    case "MACP_ERR_FORBIDDEN":
      return permanent(`${reason}; in macp.yaml, add to this plugin's entry: permissions: {http: ["${url.origin}"]}`);
    case "MACP_ERR_TOO_LARGE":
    case "MACP_ERR_INVALID":
      return permanent(reason);
    default:
      return { outcome: new Error(reason), retryable: true, delayMs: 0 };
  }
}

/**
 * Converts seconds or a date to milliseconds, and returns 0 for anything else. The bounds keep a
 * faulty server from making the plugin spin or stall.
 * @param {string} header
 */
function parseRetryAfter(header) {
  let ms = NaN;
  if (/^\d+$/.test(header)) ms = Number(header) * 1000;
  else if (header.endsWith("GMT")) ms = Date.parse(header) - Date.now();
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
 * Replaces a client's error about a missing key, whose advice is for Node.js, with advice for a plugin.
 * It returns any other error unchanged.
 * @param {unknown} error
 */
export function explainMissingKey(error) {
  const text = error instanceof Error && !(error instanceof Permanent) ? error.message : "";
  if (!/(OpenAI|Anthropic) API key (is missing|not found)|Missing credentials/.test(text)) return error;
  return new Permanent(`the model's client found no key; ${keyAdvice(text.includes("Anthropic"))}`, { cause: error });
}
