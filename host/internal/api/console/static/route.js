// The address after the # holds the view and its filters, so that each can be linked to.
import { query } from "./api.js";

/** @typedef {Record<string, string | undefined>} Params */

export function route() {
  const [name, search] = location.hash.replace(/^#\/?/, "").split("?");
  return { name, params: /** @type {Params} */ (Object.fromEntries(new URLSearchParams(search))) };
}

/**
 * @param {string} name
 * @param {Params} [params]
 */
export const href = (name, params = {}) => `#/${name}${query(params)}`;

/**
 * Returns the address of the current view with some parameters replaced.
 * @param {Params} changes
 */
export function hrefWith(changes) {
  const { name, params } = route();
  return href(name, { ...params, ...changes });
}

/** Loads the view again, even during a pause. */
export const reload = () => dispatchEvent(new Event("hashchange"));

/**
 * Replaces some parameters of the current view. Unlike a link, it adds no entry to the browser's history.
 * @param {Params} changes
 */
export function setParams(changes) {
  history.replaceState(null, "", hrefWith(changes));
  reload();
}
