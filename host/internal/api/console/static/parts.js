// What the views are made of.
import { h, isField } from "./dom.js";
import { moment } from "./format.js";
import { change, changed, href, reload, route } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @typedef {{ project: string, version: string, bytes: number, position: number, deadLetters: number, troubled: number
 *   }} Summary
 */

/**
 * A view loads its data, and returns what to show.
 * @typedef {(params: import("./route.js").Params, summary: Summary) => Promise<Child>} View
 */

const tones = new Map(
  Object.entries({
    good: ["running", "acknowledged", "done", "completed", "active"],
    busy: ["queued", "surfaced", "starting", "stopping", "accepted", "in-progress"],
    warn: ["steering", "paused", "expired", "blocked", "P1", "limit"],
    bad: ["interrupt", "failed", "dropped", "missing", "P0", "refusal", "failure"],
  }).flatMap(([tone, words]) => words.map((word) => [word, tone])),
);

/** @param {string} word */
export const badge = (word) => h(`span.badge.${tones.get(word) ?? ""}`, {}, word);

/** @param {string} text */
export const time = (text) => h("time", { title: text }, moment(text));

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
export const meter = (used, limit, label) =>
  h(`progress.${used >= 0.9 * limit ? "bad" : used >= 0.7 * limit ? "warn" : ""}`, {
    value: used,
    max: limit,
    "aria-label": label,
  });

/** @param {[label: string, value: Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs.map(([label, value]) => value && [h("dt", {}, label), h("dd", {}, value)]),
  );

/**
 * @template T
 * @param {T[]} rows
 * @param {[heading: string, cell: (row: T) => Child, style?: string][]} columns
 * @param {{ key: (row: T) => string, none: Child, chosen?: string }} options
 */
export function table(rows, columns, { key, none, chosen }) {
  if (rows.length === 0) return empty(none);
  const head = h(
    "tr",
    {},
    columns.map(([heading, , style = ""]) => h(`th.${style}`, { scope: "col" }, heading)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-key": key(row), "aria-current": key(row) === chosen && "true" },
      columns.map(([, cell, style = ""]) => h(`td.${style}`, {}, cell(row))),
    ),
  );
  return h("div.card.rows", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * A link that opens a row beside its table.
 * @param {string} id
 * @param {Child} text
 */
export const opener = (id, text) => h("a.opener", { href: changed({ id }) }, text);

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
  const close = h("a.close", { href: changed({ id: "" }), "aria-label": "Close" }, "×");
  return h(
    "aside.card.panel",
    { "aria-label": title, tabindex: -1, "data-key": route().params.id },
    h("header", {}, h("h2", {}, title), close),
    content,
  );
}

/** @param {string} name */
const setsParam = (name) => (/** @type {Event} */ event) =>
  isField(event.target) && change({ [name]: event.target.value, through: "" });

/**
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
 * The first option is the default.
 * @param {string} name
 * @param {string} label
 * @param {(string | [value: string, text: string])[]} options
 */
export function choice(name, label, options) {
  const pairs = options.map((option, i) => (typeof option === "string" ? [i > 0 ? option : "", option] : option));
  return h(
    "select",
    { "aria-label": label, oninput: setsParam(name) },
    pairs.map(([value, text]) => h("option", { value, selected: value === route().params[name] }, text)),
  );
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

/** @type {WeakSet<EventTarget>} */
const pressed = new WeakSet();

/**
 * A button that changes the host.
 * @param {string} label
 * @param {() => Promise<unknown>} act
 * @param {string} done
 * @param {string} [question]
 */
export function action(label, act, done, question) {
  async function onclick(/** @type {Event} */ { currentTarget: button }) {
    if (!button || pressed.has(button) || (question && !confirm(question))) return;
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
