import { get, orMissing, request } from "../api.js";
import { h } from "../dom.js";
import { clip, count, duration, number } from "../format.js";
import {
  action,
  agentLink,
  badge,
  empty,
  facts,
  matches,
  meter,
  opener,
  panel,
  search,
  split,
  table,
  time,
  toolbar,
} from "../parts.js";

/**
 * @typedef {object} Plugin One agent of an entry.
 * @property {string} agentId
 * @property {string} entry
 * @property {string} plugin
 * @property {string} [version]
 * @property {string} path
 * @property {string} digest
 * @property {string} state
 * @property {string} [reason]
 * @property {string} [fix]
 * @property {boolean} resident
 * @property {number} [busyMs]
 */
/**
 * @typedef {{ may: string[], calls: number, failures: number, gauges: { key: string, used: number, limit: number }[] }}
 *   Terms
 */
/** @typedef {{ kind: string, op?: string, subject?: string, outcome: string, count: number, lastAt: string }} Entry */
/** @typedef {{ cursor: number, at: string, level: string, text: string }} Line */

const shown = 200;

const gauges = new Map(
  Object.entries({
    memoryMB: "Memory, MB",
    cpuMs: "Peak CPU, ms",
    timeoutMs: "Longest call, ms",
    stateMB: "Stored, MB",
    writesPerSecond: "Writes a second",
    sendMBPerHour: "Sent an hour, MB",
    httpPerMinute: "Requests a minute",
    httpPerDay: "Requests today",
  }),
);

/** @param {Plugin} p */
function controls({ entry, state }) {
  const verb = (/** @type {string} */ name) => () =>
    request("POST", `../v1/plugins/${encodeURIComponent(entry)}/${name}`);
  if (state === "disabled" || state === "stopped") return action("Enable", verb("enable"), `Enabled ${entry}.`);
  return [
    action("Disable", verb("disable"), `Disabled ${entry}. Its mail and state stay.`),
    action("Reload", verb("reload"), `Reloaded ${entry}.`),
  ];
}

/** @param {Plugin} p */
async function detail(p) {
  const id = encodeURIComponent(p.agentId);
  const record = (/** @type {string} */ kind) => get(`../v1/agents/${id}/audit`, { kind, limit: 20 }).catch(orMissing);
  /** @type {[Terms | null, { lines: Line[] } | null, ...({ entries: Entry[] } | null)[]]} */
  const [terms, log, ...records] = await Promise.all([
    get("api/plugin", { id: p.agentId }).catch(orMissing),
    get(`../v1/plugins/${id}/logs`).catch(orMissing),
    record("refusal"),
    record("limit"),
    record("failure"),
  ]);
  const entries = records.flatMap((r) => r?.entries ?? []).sort((a, b) => b.lastAt.localeCompare(a.lastAt));
  const lines = log?.lines.slice(-100).reverse() ?? [];
  return panel(
    p.agentId,
    facts([
      ["State", [badge(p.state), " ", p.reason]],
      ["To fix it", p.fix],
      ["Calls", terms && `${number(terms.calls)} since it was loaded, ${count(terms.failures, "failure")}`],
      ["File", h("code", { title: p.digest }, p.path)],
      ["Mail", agentLink(p.agentId)],
    ]),
    toolbar(controls(p)),
    h("h3", {}, "Grants"),
    terms?.may.length
      ? h(
          "ul.grants",
          {},
          terms.may.map((grant) => h("li", {}, `May ${grant}`)),
        )
      : h("p.muted", {}, "None. It may read its own mail, reply, keep state and set timers."),
    h("h3", {}, "Usage against limits"),
    h(
      "div.gauges",
      {},
      terms?.gauges.map(({ key, used, limit }) =>
        h(
          "div",
          { title: `limits.${key}` },
          h("span", {}, gauges.get(key)),
          h("span.muted", {}, `${number(used < 100 ? used : Math.round(used))} / ${limit > 0 ? number(limit) : "∞"}`),
          meter(used, limit || Number.MAX_SAFE_INTEGER, key),
        ),
      ),
    ),
    h("h3", {}, "Refusals, limits and failures"),
    entries.length === 0
      ? h("p.muted", {}, "None.")
      : h(
          "ol.steps",
          {},
          entries.map((e) =>
            h(
              "li",
              {},
              h("span.muted", {}, time(e.lastAt)),
              h(
                "span",
                {},
                badge(e.kind),
                ` ${e.op ?? ""} ${e.subject ?? ""}`,
                e.count > 1 && ` ×${number(e.count)}`,
                h("small", {}, e.outcome),
              ),
            ),
          ),
        ),
    h("h3", {}, "Log, the newest first"),
    lines.length === 0
      ? h("p.muted", {}, "Nothing yet.")
      : h(
          "pre.log",
          { tabindex: 0 },
          lines.map((line) =>
            h(
              "div",
              { "data-key": line.cursor },
              h("span.muted", {}, time(line.at), ` ${line.level} `),
              clip(line.text, 1000),
            ),
          ),
        ),
  );
}

/** @type {import("../parts.js").View} */
export async function plugins({ id, text }) {
  /** @type {Plugin[]} */
  const all = (await get("../v1/plugins")).plugins;
  const well = (/** @type {Plugin} */ p) => Number(p.state === "running" || p.state === "standby");
  const found = all.filter((p) => matches(text, p.agentId, p.plugin, p.state));
  if (found.length > shown) found.sort((a, b) => well(a) - well(b));
  const chosen = all.find((p) => p.agentId === id);
  const doing = (/** @type {Plugin} */ p) =>
    p.reason ?? (p.busyMs ? `In a call for ${duration(p.busyMs)}` : p.resident ? "Idle" : "Idle, with no instance");
  return [
    toolbar(
      search("text", "Id, plugin or state"),
      found.length > shown && h("span.muted", {}, `${shown} of ${number(found.length)}, those in trouble first`),
    ),
    split(
      table(
        found.slice(0, shown),
        [
          ["Agent", (p) => opener(p.agentId, p.agentId), "named"],
          ["Plugin", (p) => `${p.plugin} ${p.version ?? ""}`],
          ["State", (p) => badge(p.state)],
          ["Now", (p) => h("span.muted", {}, doing(p)), "wide"],
        ],
        {
          key: (p) => p.agentId,
          chosen: id,
          none:
            all.length > 0
              ? "No plugin matches."
              : ["No plugin is loaded. ", h("code", {}, "macp-host plugins list"), " shows those on offer."],
        },
      ),
      id && (chosen ? await detail(chosen) : panel(id, empty("This host has not loaded it."))),
      "even",
    ),
  ];
}
