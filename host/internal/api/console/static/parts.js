// The components that the views share.
import { h, isField } from "./dom.js";
import { timestamp } from "./format.js";
import { setParams, hrefWith, href, reload, route } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @typedef {{ project: string, version: string, bytes: number, position: number, deadLetters: number, troubled: number
 *   }} Summary
 */

/**
 * A view loads its data, and returns what to show.
 * @typedef {(params: import("./route.js").Params, summary: Summary) => Promise<Child>} View
 */

/**
 * @template T
 * @typedef {[heading: string, cell: (row: T) => Child, style?: string]} Column
 */

/** The colour class for each word that a badge may show. */
const tones = new Map(
  Object.entries({
    good: ["running", "acknowledged", "done", "completed", "active"],
    busy: ["queued", "surfaced", "starting", "stopping", "accepted", "in-progress"],
    warn: ["steering", "paused", "expired", "blocked", "P1", "limit"],
    bad: ["interrupt", "failed", "in_doubt", "diverged", "dropped", "missing", "P0", "refusal", "failure"],
  }).flatMap(([tone, words]) => words.map((word) => [word, tone])),
);

/** @param {string} word */
export const badge = (word) => h(`span.badge.${tones.get(word) ?? ""}`, {}, word);

/** @param {string} text */
export const time = (text) => h("time", { title: text }, timestamp(text));

/** @param {string | null} id */
export const agentLink = (id) => id && h("a", { href: href("messages", { agent: id }) }, id);

/** @param {string} id */
export const channelLink = (id) => h("a.channel", { href: href("messages", { channel: id }) }, `#${id}`);

/** @param {Child} text */
export const empty = (text) => h("p.empty", {}, text);

/**
 * @param {number} used
 * @param {number} limit
 * @param {string} label
 */
export function meter(used, limit, label) {
  let tone = "";
  if (used >= 0.9 * limit) tone = "bad";
  else if (used >= 0.7 * limit) tone = "warn";
  return h(`progress.${tone}`, { value: used, max: limit, "aria-label": label });
}

/**
 * A list of labelled values, without those that are empty.
 * @param {[label: string, value: Child][]} pairs
 */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs.map(([label, value]) => value && [h("dt", {}, label), h("dd", {}, value)]),
  );

/**
 * @template T
 * @param {T[]} rows
 * @param {Column<T>[]} columns
 * @param {{ key: (row: T) => string, none: Child, chosen?: string }} options `none` is shown if there are no rows, and
 *   `chosen` is the key of the row to highlight
 */
export function table(rows, columns, { key, none, chosen }) {
  if (rows.length === 0) return empty(none);
  const head = h(
    "tr",
    {},
    columns.map(([heading, , style = ""]) => h(`th.${style}`, { scope: "col" }, heading)),
  );
  const body = rows.map((row) => {
    const cells = columns.map(([, cell, style = ""]) => h(`td.${style}`, {}, cell(row)));
    return h("tr", { "data-key": key(row), "aria-current": key(row) === chosen && "true" }, cells);
  });
  return h("div.card.rows", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * A link that opens a row's panel beside its table.
 * @param {string} id
 * @param {Child} text
 */
export const opener = (id, text) => h("a.opener", { href: hrefWith({ id }) }, text);

/**
 * @param {Child} list
 * @param {Child} detail
 * @param {string} [style]
 */
export const split = (list, detail, style = "") => h(`div.split.${style}`, {}, h("div.list", {}, list), detail);

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function panel(title, ...content) {
  const close = h("a.close", { href: hrefWith({ id: "" }), "aria-label": "Close" }, "×");
  return h(
    "aside.card.panel",
    { "aria-label": title, tabindex: -1, "data-key": route().params.id },
    h("header", {}, h("h2", {}, title), close),
    content,
  );
}

/**
 * Returns a handler that copies a field's value to a route parameter, and goes back to the newest rows.
 * @param {string} name
 */
const setsParam = (name) => (/** @type {Event} */ event) => {
  if (isField(event.target)) setParams({ [name]: event.target.value, through: "" });
};

/**
 * A search box that sets a route parameter.
 * @param {string} name
 * @param {string} label
 */
export const search = (name, label) =>
  h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: route().params[name] ?? "",
    oninput: setsParam(name),
  });

/**
 * A drop-down that sets a route parameter. The first option is the default.
 * @param {string} name
 * @param {string} label
 * @param {(string | [value: string, text: string])[]} options
 */
export function choice(name, label, options) {
  const elements = options.map((option, i) => {
    const [value, text] = typeof option === "string" ? [i > 0 ? option : "", option] : option;
    return h("option", { value, selected: value === route().params[name] }, text);
  });
  return h("select", { "aria-label": label, oninput: setsParam(name) }, elements);
}

/** @param {Child[]} children */
export const toolbar = (...children) => h("div.toolbar", {}, children);

/**
 * @param {string | undefined} wanted
 * @param {unknown[]} values
 */
export const matches = (wanted, ...values) => !wanted || values.join("\n").toLowerCase().includes(wanted.toLowerCase());

let toastTimer = 0;

/**
 * @param {string} text
 * @param {boolean} [failed]
 */
export function toast(text, failed = false) {
  const box = document.getElementById("toast");
  box?.replaceChildren(h(failed ? "p.bad" : "p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box?.replaceChildren(), failed ? 15_000 : 4000);
}

/**
 * The buttons whose action is still running.
 * @type {WeakSet<EventTarget>}
 */
const pressed = new WeakSet();

/**
 * A button that changes the host.
 * @param {string} label
 * @param {() => Promise<unknown>} act
 * @param {string} done the toast to show on success
 * @param {string} [question] asks for confirmation first
 */
export function action(label, act, done, question) {
  async function onclick(/** @type {Event} */ { currentTarget: button }) {
    if (!button || pressed.has(button)) return;
    if (question && !confirm(question)) return;
    pressed.add(button);
    toast(`${label}…`);
    await act().then(
      () => toast(done),
      (/** @type {Error} */ error) => toast(error.message, true),
    );
    pressed.delete(button);
    reload();
  }
  return h("button", { type: "button", onclick }, label);
}
