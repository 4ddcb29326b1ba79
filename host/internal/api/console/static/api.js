// Asks the host, with this browser's key.

const stored = "macp-host-key";

let reads = new AbortController();

/** Spares the host the reads whose answers are no longer wanted. */
export function dropReads() {
  reads.abort();
  reads = new AbortController();
}

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Paths are relative to /console/, so that a proxy may put the host under a prefix.
 * @param {string} method
 * @param {string} path
 * @param {{ body?: object, key?: string, signal?: AbortSignal }} [options]
 * @returns {Promise<any>}
 */
export async function request(method, path, { body, signal, key = localStorage.getItem(stored) ?? "" } = {}) {
  const headers = { Authorization: `Bearer ${key}`, "Macp-Agent": "operator" };
  const response = await fetch(path, { method, headers, signal, ...(body && { body: JSON.stringify(body) }) });
  const answer = await response.json();
  if (response.status === 401 && path !== "api/sessions")
    throw new Refusal("You are signed out, perhaps since the host has restarted.", 401);
  if (!response.ok) throw new Refusal(answer.error?.message ?? answer.message, response.status);
  return answer;
}

/** @param {Record<string, string | number | undefined>} values */
export function query(values) {
  const text = new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
  ).toString();
  return text && `?${text}`;
}

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} [values]
 */
export const get = (path, values = {}) =>
  request("GET", path + query(values), { signal: AbortSignal.any([reads.signal, AbortSignal.timeout(20_000)]) });

/**
 * For what may have gone since it was linked to.
 * @param {unknown} error
 */
export function orMissing(error) {
  if (error instanceof Refusal && error.status < 500 && error.status !== 401) return null;
  throw error;
}

/** @param {string} secret A link's ticket, or the operator's token. */
export async function signIn(secret) {
  localStorage.setItem(stored, (await request("POST", "api/sessions", { key: secret })).key);
}

export async function signOut() {
  await request("DELETE", "api/sessions");
  localStorage.removeItem(stored);
}
