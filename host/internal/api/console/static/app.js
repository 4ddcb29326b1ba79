// The frame around the views, and the loop that keeps them live.
import { dropReads, get, Refusal, signIn, signOut } from "./api.js";
import { compose } from "./compose.js";
import { h, isField, patch } from "./dom.js";
import { bytes, number } from "./format.js";
import { toast } from "./parts.js";
import { change, href, reload, route } from "./route.js";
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
const state = { paused: false, signedIn: false, turn: 0, timer: 0, position: 0, opened: "" };
/**
 * The latest positions, for the rate.
 * @type {{ at: number, position: number }[]}
 */
let samples = [];

function rate() {
  const [first, last] = [samples[0], samples[samples.length - 1]];
  return last.at > first.at ? Math.max(0, ((last.position - first.position) * 1000) / (last.at - first.at)) : 0;
}

function togglePause() {
  state.paused = !state.paused;
  reload();
}

function toggleTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("macp-host-theme", (root.dataset.theme = dark ? "light" : "dark"));
}

/**
 * @param {typeof pages[number]} page
 * @param {Summary} summary
 * @param {import("./dom.js").Child} content
 */
function frame(page, summary, content) {
  const links = pages.map(({ name, title, alarm }, i) => {
    const n = alarm?.(summary) ?? 0;
    return h(
      "a",
      { href: href(name), "aria-current": name === page.name && "page", "aria-keyshortcuts": i + 1 },
      h("kbd", { "aria-hidden": "true" }, i + 1),
      title,
      n > 0 && h("span.badge.bad", {}, number(n)),
    );
  });
  return [
    h(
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
        h(
          "p.keys",
          {},
          [
            ["n", "send"],
            ["/", "filter"],
            ["j k", "rows"],
            ["p", "pause"],
          ].map(([key, what]) => h("span", {}, h("kbd", {}, key), ` ${what}`)),
        ),
        h(
          "p",
          {},
          h("button.quiet", { onclick: toggleTheme }, "Theme"),
          h("button.quiet", { onclick: () => signOut().finally(reload) }, "Sign out"),
        ),
        h("p.muted.version", { title: summary.version }, summary.version),
      ),
    ),
    h(
      "main",
      { "data-key": page.name, tabindex: -1 },
      h(
        "header",
        {},
        h("h1", {}, page.title),
        h("span.muted", {}, `${number(rate())} deliveries/s · ${bytes(summary.bytes)}`),
        h(
          `button.live.${state.paused ? "paused" : ""}`,
          { onclick: togglePause, "aria-pressed": String(!state.paused) },
          state.paused ? "Paused" : "Live",
        ),
        h("button.primary", { onclick: () => compose() }, "Send message"),
      ),
      content,
    ),
  ];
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
 * The focus goes to a panel that opens, and back to its row when it closes.
 * @param {string} id
 */
function followPanel(id) {
  const selector = id ? "aside" : `tr[data-key="${CSS.escape(state.opened)}"] a.opener`;
  if (id !== state.opened) /** @type {HTMLElement | null} */ (app.querySelector(selector))?.focus();
  state.opened = id;
}

async function refresh() {
  const [turn, began] = [++state.turn, performance.now()];
  clearTimeout(state.timer);
  dropReads();
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) {
    history.replaceState(null, "", href("agents"));
    await signIn(ticket).catch(() => {}); // this browser may have used it already
  }
  const { name, params } = route();
  const page = pages.find((p) => p.name === name) ?? pages[0];
  try {
    /** @type {Summary} */
    const summary = await get("api/summary");
    samples = [...samples.slice(-5), { at: performance.now(), position: summary.position }];
    if (!state.paused) state.position = summary.position;
    const content = await page.view(params, { ...summary, position: state.position });
    if (turn !== state.turn) return;
    const moved = state.signedIn && app.querySelector("main")?.dataset.key !== page.name;
    patch(app, frame(page, summary, content));
    if (moved) app.querySelector("main")?.focus({ preventScroll: true });
    followPanel(params.id ?? "");
    document.title = `${page.title} · ${summary.project} · macp-host`;
    [state.signedIn, document.body.dataset.trouble] = [true, ""];
  } catch (error) {
    if (turn !== state.turn) return;
    if (error instanceof Refusal && error.status === 401) {
      [state.signedIn, document.body.dataset.trouble] = [false, ""];
      patch(app, signInForm());
      return;
    }
    document.body.dataset.trouble =
      error instanceof Refusal ? error.message : "The host is not answering. What you see may be out of date.";
  }
  // A host that is slow to answer is asked less often, so that watching it costs it little.
  const wait = Math.min(10_000, Math.max(1000, 4 * (performance.now() - began)));
  if (!state.paused && !document.hidden) state.timer = setTimeout(refresh, wait);
}

/** @param {number} step */
function moveInRows(step) {
  const rows = [...app.querySelectorAll(".list tbody tr, main > .rows tbody tr")];
  const focused = rows.findIndex((row) => row.contains(document.activeElement));
  const at = focused < 0 ? rows.findIndex((row) => row.hasAttribute("aria-current")) : focused;
  const row = rows[at < 0 ? 0 : at + step];
  /** @type {HTMLElement | null | undefined} */ (
    row?.querySelector("a.opener") ?? row?.querySelector("a, button")
  )?.focus();
}

/** @type {Map<string, () => void>} */
const shortcuts = new Map([
  ["n", () => compose()],
  ["p", togglePause],
  ["/", () => app.querySelector("input")?.focus()],
  ["j", () => moveInRows(1)],
  ["k", () => moveInRows(-1)],
  ["Escape", () => change({ id: "" })],
]);
for (const [i, { name }] of pages.entries()) shortcuts.set(String(i + 1), () => location.assign(href(name)));

addEventListener("keydown", (event) => {
  if (!state.signedIn || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (isField(event.target)) {
    if (event.key === "Escape" || event.key === "Enter") app.querySelector("main")?.focus();
  } else if (shortcuts.has(event.key)) {
    event.preventDefault();
    shortcuts.get(event.key)?.();
  }
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => !document.hidden && !state.paused && state.signedIn && reload());
root.dataset.theme = localStorage.getItem("macp-host-theme") ?? "";
reload();
