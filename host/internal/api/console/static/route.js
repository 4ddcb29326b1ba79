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
 * A link to this view with other values.
 * @param {Params} changes
 */
export function changed(changes) {
  const { name, params } = route();
  return href(name, { ...params, ...changes });
}

/** Has the view loaded again, even while it is paused. */
export const reload = () => dispatchEvent(new Event("hashchange"));

/**
 * Unlike a link, it leaves no step in the history.
 * @param {Params} changes
 */
export function change(changes) {
  history.replaceState(null, "", changed(changes));
  reload();
}
