// Module hooks for ./testing.js. Node evaluates a module once for each URL, so a
// plugin's own modules get a different query string for each test host after the first.

const SDK = new URL("..", import.meta.url).href;
const PARAMETER = "testHost";

/**
 * Holds the number of the host that is loading its plugin, or else 0.
 * @type {Int32Array}
 */
let loading;

/** @param {typeof loading} shared */
export function initialize(shared) {
  loading = shared;
}

/**
 * @param {string} specifier
 * @param {{ parentURL?: string }} context
 * @param {(specifier: string, context: object) => Promise<{ url: string }>} nextResolve
 */
export async function resolve(specifier, context, nextResolve) {
  const resolved = await nextResolve(specifier, context);
  const url = new URL(resolved.url);
  const isOwn = url.protocol === "file:" && !url.href.startsWith(SDK) && !url.pathname.includes("/node_modules/");
  const parentHost = context.parentURL && new URL(context.parentURL).searchParams.get(PARAMETER);
  const host = parentHost || Atomics.load(loading, 0);
  if (!isOwn || !host) return resolved;
  url.searchParams.set(PARAMETER, String(host));
  return { ...resolved, url: url.href };
}
