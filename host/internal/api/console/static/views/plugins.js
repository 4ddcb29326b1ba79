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
 *   Usage
 */
/**
 * @typedef {{ kind: string, op?: string, subject?: string, outcome: string, count: number, lastAt: string }} AuditEntry
 */
/** @typedef {{ cursor: number, at: string, level: string, text: string }} LogLine */

const maxRows = 200;

const gaugeLabels = new Map(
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

/** @param {string[]} grants */
function grantList(grants) {
  if (grants.length === 0) return h("p.muted", {}, "None. It may read its own mail, reply, keep state and set timers.");
  const items = grants.map((grant) => h("li", {}, `May ${grant}`));
  return h("ul.grants", {}, items);
}

/**
 * A limit of 0 means that there is none.
 * @param {Usage["gauges"][number]} gauge
 */
function gauge({ key, used, limit }) {
  const usedText = number(used < 100 ? used : Math.round(used));
  const limitText = limit > 0 ? number(limit) : "∞";
  return h(
    "div",
    { title: `limits.${key}` },
    h("span", {}, gaugeLabels.get(key)),
    h("span.muted", {}, `${usedText} / ${limitText}`),
    meter(used, limit || Number.MAX_SAFE_INTEGER, key),
  );
}

/** @param {AuditEntry[]} entries */
function auditList(entries) {
  if (entries.length === 0) return h("p.muted", {}, "None.");
  const items = entries.map(({ kind, op, subject, outcome, count: times, lastAt }) => {
    const what = [badge(kind), ` ${op ?? ""} ${subject ?? ""}`, times > 1 && ` ×${number(times)}`];
    return h("li", {}, h("span.muted", {}, time(lastAt)), h("span", {}, what, h("small", {}, outcome)));
  });
  return h("ol.steps", {}, items);
}

/** @param {LogLine[]} lines */
function logView(lines) {
  if (lines.length === 0) return h("p.muted", {}, "Nothing yet.");
  const rows = lines.map(({ cursor, at, level, text }) =>
    h("div", { "data-key": cursor }, h("span.muted", {}, time(at), ` ${level} `), clip(text, 1000)),
  );
  return h("pre.log", { tabindex: 0 }, rows);
}

/** @param {Plugin} p */
async function detail(p) {
  const id = encodeURIComponent(p.agentId);
  const audit = (/** @type {string} */ kind) => get(`../v1/agents/${id}/audit`, { kind, limit: 20 }).catch(orMissing);
  /** @type {[Usage | null, { lines: LogLine[] } | null, ...({ entries: AuditEntry[] } | null)[]]} */
  const [usage, log, ...audits] = await Promise.all([
    get("api/plugin", { id: p.agentId }).catch(orMissing),
    get(`../v1/plugins/${id}/logs`).catch(orMissing),
    audit("refusal"),
    audit("limit"),
    audit("failure"),
  ]);
  const entries = audits.flatMap((page) => page?.entries ?? []).sort((a, b) => b.lastAt.localeCompare(a.lastAt));
  return panel(
    p.agentId,
    facts([
      ["State", [badge(p.state), " ", p.reason]],
      ["To fix it", p.fix],
      ["Calls", usage && `${number(usage.calls)} since it was loaded, ${count(usage.failures, "failure")}`],
      ["File", h("code", { title: p.digest }, p.path)],
      ["Mail", agentLink(p.agentId)],
    ]),
    toolbar(controls(p)),
    h("h3", {}, "Grants"),
    grantList(usage?.may ?? []),
    h("h3", {}, "Usage against limits"),
    h("div.gauges", {}, usage?.gauges.map(gauge)),
    h("h3", {}, "Refusals, limits and failures"),
    auditList(entries),
    h("h3", {}, "Log, the newest first"),
    logView(log?.lines.slice(-100).reverse() ?? []),
  );
}

/** @param {Plugin} p */
function activity({ reason, busyMs, resident }) {
  if (reason !== undefined) return reason;
  if (busyMs) return `In a call for ${duration(busyMs)}`;
  return resident ? "Idle" : "Idle, with no instance";
}

/** @param {Plugin} p */
const isHealthy = ({ state }) => state === "running" || state === "standby";

/** @type {import("../parts.js").Column<Plugin>[]} */
const columns = [
  ["Agent", (p) => opener(p.agentId, p.agentId), "named"],
  ["Plugin", (p) => `${p.plugin} ${p.version ?? ""}`],
  ["State", (p) => badge(p.state)],
  ["Now", (p) => h("span.muted", {}, activity(p)), "wide"],
];

/** @type {import("../parts.js").View} */
export async function plugins({ id, text }) {
  /** @type {Plugin[]} */
  const all = (await get("../v1/plugins")).plugins;

  const found = all.filter((p) => matches(text, p.agentId, p.plugin, p.state));
  if (found.length > maxRows) found.sort((a, b) => Number(isHealthy(a)) - Number(isHealthy(b)));
  const chosen = all.find((p) => p.agentId === id);
  const none =
    all.length > 0
      ? "No plugin matches."
      : ["No plugin is loaded. ", h("code", {}, "macp-host plugins list"), " shows those on offer."];
  const list = table(found.slice(0, maxRows), columns, { key: (p) => p.agentId, chosen: id, none });
  const side = id && (chosen ? await detail(chosen) : panel(id, empty("This host has not loaded it.")));
  return [
    toolbar(
      search("text", "Id, plugin or state"),
      found.length > maxRows && h("span.muted", {}, `${maxRows} of ${number(found.length)}, those in trouble first`),
    ),
    split(list, side, "even"),
  ];
}
