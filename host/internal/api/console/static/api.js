// Makes requests to the host, with this browser's session key.

const keyStorageName = "macp-host-key";

let reads = new AbortController();

/** Aborts the GET requests in flight, whose answers are no longer wanted. */
export function abortReads() {
  reads.abort();
  reads = new AbortController();
}

/** An error response from the host. */
export class HostError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {Record<string, string>} [metadata]
   */
  constructor(message, status, metadata = {}) {
    super(message);
    this.status = status;
    this.metadata = metadata;
  }
}

/**
 * Sends a request and returns its JSON answer. Paths are relative to /console/, so that a proxy may put the host under
 * a prefix.
 * @param {string} method
 * @param {string} path
 * @param {{ body?: object, key?: string, signal?: AbortSignal }} [options]
 * @returns {Promise<any>}
 */
export async function request(method, path, { body, signal, key = localStorage.getItem(keyStorageName) ?? "" } = {}) {
  const headers = { Authorization: `Bearer ${key}`, "Macp-Agent": "operator" };
  const response = await fetch(path, { method, headers, signal, ...(body && { body: JSON.stringify(body) }) });
  const answer = await response.json();
  if (response.status === 401 && path !== "api/sessions") {
    throw new HostError("You are signed out, perhaps since the host has restarted.", 401);
  }
  if (response.ok) return answer;
  throw new HostError(answer.error?.message ?? answer.message, response.status, answer.error?.metadata);
}

/**
 * Builds a query string, with its "?", from the values that are not empty.
 * @param {Record<string, string | number | undefined>} values
 */
export function query(values) {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    if (value) params.append(name, String(value));
  }
  const text = params.toString();
  return text && `?${text}`;
}

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} [values]
 */
export function get(path, values = {}) {
  const signal = AbortSignal.any([reads.signal, AbortSignal.timeout(20_000)]);
  return request("GET", path + query(values), { signal });
}

/**
 * A catch handler that turns a client error into null, for things that may be gone since they were linked to.
 * @param {unknown} error
 */
export function orMissing(error) {
  if (error instanceof HostError && error.status < 500 && error.status !== 401) return null;
  throw error;
}

/** @param {string} secret A link's ticket, or the operator's token. */
export async function signIn(secret) {
  const { key } = await request("POST", "api/sessions", { key: secret });
  localStorage.setItem(keyStorageName, key);
}

export async function signOut() {
  await request("DELETE", "api/sessions");
  localStorage.removeItem(keyStorageName);
}
