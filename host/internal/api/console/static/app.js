// The frame around the views, and the loop that keeps them live.
import { abortReads, get, HostError, signIn, signOut } from "./api.js";
import { compose } from "./compose.js";
import { h, isField, patch } from "./dom.js";
import { bytes, number } from "./format.js";
import { toast } from "./parts.js";
import { setParams, href, reload, route } from "./route.js";
import { agents } from "./views/agents.js";
import { deadLetters } from "./views/deadletters.js";
import { graph } from "./views/graph.js";
import { messages } from "./views/messages.js";
import { plugins } from "./views/plugins.js";
import { runs } from "./views/runs.js";
import { workspace } from "./views/workspace.js";

/** @typedef {import("./parts.js").Summary} Summary */

/** @type {{ name: string, title: string, view: import("./parts.js").View, alarm?: (s: Summary) => number }[]} */
const pages = [
  { name: "agents", title: "Agents", view: agents },
  { name: "graph", title: "Graph", view: graph },
  { name: "messages", title: "Messages", view: messages },
  { name: "plugins", title: "Plugins", view: plugins, alarm: (s) => s.troubled },
  { name: "workspace", title: "Workspace", view: workspace },
  { name: "runs", title: "Runs", view: runs },
  { name: "dead-letters", title: "Dead letters", view: deadLetters, alarm: (s) => s.deadLetters },
];

const app = /** @type {Element} */ (document.getElementById("app"));
const root = document.documentElement;
const state = {
  paused: false,
  signedIn: false,
  /** Counts refreshes, so that one which has been overtaken can discard its result. */
  refreshId: 0,
  timer: 0,
  /** The position in the stream of deliveries that the views show. It stands still during a pause. */
  position: 0,
  /** The id of the row whose panel is open. */
  opened: "",
};
/**
 * The latest positions, for the rate.
 * @type {{ at: number, position: number }[]}
 */
let samples = [];

function deliveriesPerSecond() {
  const first = samples[0];
  const last = samples[samples.length - 1];
  if (last.at <= first.at) return 0;
  return Math.max(0, ((last.position - first.position) * 1000) / (last.at - first.at));
}

function togglePause() {
  state.paused = !state.paused;
  reload();
}

function toggleTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("macp-host-theme", root.dataset.theme);
}

/**
 * @param {typeof pages[number]} page
 * @param {Summary} summary
 */
function sidebar(page, summary) {
  const links = pages.map(({ name, title, alarm }, i) => {
    const alarms = alarm?.(summary) ?? 0;
    return h(
      "a",
      { href: href(name), "aria-current": name === page.name && "page", "aria-keyshortcuts": i + 1 },
      h("kbd", { "aria-hidden": "true" }, i + 1),
      title,
      alarms > 0 && h("span.badge.bad", {}, number(alarms)),
    );
  });
  const hint = (/** @type {string} */ key, /** @type {string} */ what) => h("span", {}, h("kbd", {}, key), ` ${what}`);
  return h(
    "div.side",
    {},
    h(
      "div.brand",
      {},
      h("img", { src: "icon.svg", alt: "" }),
      h("div", {}, h("strong", {}, "macp-host"), h("span.muted", {}, summary.project)),
    ),
    h("nav", { "aria-label": "Views" }, links),
    h(
      "footer",
      {},
      h("p.keys", {}, hint("n", "send"), hint("/", "filter"), hint("j k", "rows"), hint("p", "pause")),
      h(
        "p",
        {},
        h("button.quiet", { onclick: toggleTheme }, "Theme"),
        h("button.quiet", { onclick: () => signOut().finally(reload) }, "Sign out"),
      ),
      h("p.muted.version", { title: summary.version }, summary.version),
    ),
  );
}

/**
 * @param {typeof pages[number]} page
 * @param {Summary} summary
 * @param {import("./dom.js").Child} content
 */
function frame(page, summary, content) {
  const header = h(
    "header",
    {},
    h("h1", {}, page.title),
    h("span.muted", {}, `${number(deliveriesPerSecond())} deliveries/s · ${bytes(summary.bytes)}`),
    h(
      `button.live.${state.paused ? "paused" : ""}`,
      { onclick: togglePause, "aria-pressed": String(!state.paused) },
      state.paused ? "Paused" : "Live",
    ),
    h("button.primary", { onclick: () => compose() }, "Send message"),
  );
  return [sidebar(page, summary), h("main", { "data-key": page.name, tabindex: -1 }, header, content)];
}

function signInForm() {
  function onsubmit(/** @type {SubmitEvent} */ event) {
    event.preventDefault();
    const token = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim();
    signIn(token).then(reload, (/** @type {Error} */ error) => toast(error.message, true));
  }
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("img", { src: "icon.svg", alt: "" }),
    h("h1", {}, "Sign in to macp-host"),
    h("p", {}, "A link works once. For a new one, run ", h("code", {}, "macp-host console"), " in the project."),
    h(
      "label",
      {},
      "Or give the operator's token",
      h("input", { type: "password", name: "token", required: true, autofocus: true }),
    ),
    h("button.primary", {}, "Sign in"),
  );
}

/**
 * Moves the focus to a panel that opens, and back to its row when the panel closes.
 * @param {string} id
 */
function followPanel(id) {
  const selector = id ? "aside" : `tr[data-key="${CSS.escape(state.opened)}"] a.opener`;
  /** @type {HTMLElement | null} */
  const target = app.querySelector(selector);
  if (id !== state.opened) target?.focus();
  state.opened = id;
}

/**
 * Draws a view's content in the frame, and moves the focus if the page or the open panel has changed.
 * @param {typeof pages[number]} page
 * @param {Summary} summary
 * @param {import("./dom.js").Child} content
 * @param {string} openId
 */
function render(page, summary, content, openId) {
  const pageChanged = state.signedIn && app.querySelector("main")?.dataset.key !== page.name;
  patch(app, frame(page, summary, content));
  if (pageChanged) app.querySelector("main")?.focus({ preventScroll: true });
  followPanel(openId);
  document.title = `${page.title} · ${summary.project} · macp-host`;
}

/**
 * Shows a banner above the page, or hides it if the text is empty.
 * @param {string} text
 */
function setBanner(text) {
  document.body.dataset.trouble = text;
}

/** Loads and draws the current view, and schedules the next refresh. */
async function refresh() {
  state.refreshId++;
  const { refreshId } = state;
  const began = performance.now();
  clearTimeout(state.timer);
  abortReads();
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) {
    history.replaceState(null, "", href("agents"));
    await signIn(ticket).catch(() => {}); // this browser may have used the ticket already
  }
  const { name, params } = route();
  const page = pages.find((p) => p.name === name) ?? pages[0];
  try {
    /** @type {Summary} */
    const summary = await get("api/summary");
    samples = [...samples.slice(-5), { at: performance.now(), position: summary.position }];
    if (!state.paused) state.position = summary.position;
    const content = await page.view(params, { ...summary, position: state.position });
    if (refreshId !== state.refreshId) return;
    render(page, summary, content, params.id ?? "");
    state.signedIn = true;
    setBanner("");
  } catch (error) {
    if (refreshId !== state.refreshId) return;
    if (error instanceof HostError && error.status === 401) {
      state.signedIn = false;
      setBanner("");
      patch(app, signInForm());
      return;
    }
    setBanner(
      error instanceof HostError ? error.message : "The host is not answering. What you see may be out of date.",
    );
  }
  // A host that is slow to answer is asked less often, so that watching it costs it little.
  const wait = Math.min(10_000, Math.max(1000, 4 * (performance.now() - began)));
  if (!state.paused && !document.hidden) state.timer = setTimeout(refresh, wait);
}

/**
 * Moves the focus up or down the table's rows.
 * @param {number} step
 */
function moveInRows(step) {
  const rows = [...app.querySelectorAll(".list tbody tr, main > .rows tbody tr")];
  const focused = rows.findIndex((row) => row.contains(document.activeElement));
  const at = focused < 0 ? rows.findIndex((row) => row.hasAttribute("aria-current")) : focused;
  const row = rows[at < 0 ? 0 : at + step];
  /** @type {HTMLElement | null | undefined} */
  const target = row?.querySelector("a.opener") ?? row?.querySelector("a, button");
  target?.focus();
}

/** @type {Map<string, () => void>} */
const shortcuts = new Map([
  ["n", () => compose()],
  ["p", togglePause],
  ["/", () => app.querySelector("input")?.focus()],
  ["j", () => moveInRows(1)],
  ["k", () => moveInRows(-1)],
  ["Escape", () => setParams({ id: "" })],
]);
for (const [i, { name }] of pages.entries()) shortcuts.set(String(i + 1), () => location.assign(href(name)));

addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!state.signedIn || hasModifier || document.querySelector("dialog[open]")) return;
  if (isField(event.target)) {
    if (event.key === "Escape" || event.key === "Enter") app.querySelector("main")?.focus();
  } else if (shortcuts.has(event.key)) {
    event.preventDefault();
    shortcuts.get(event.key)?.();
  }
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !state.paused && state.signedIn) reload();
});
root.dataset.theme = localStorage.getItem("macp-host-theme") ?? "";
reload();
