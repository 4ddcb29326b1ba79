import { get } from "../api.js";
import { compose } from "../compose.js";
import { h } from "../dom.js";
import { duration, number } from "../format.js";
import { agentLink, badge, channelLink, choice, matches, meter, search, table, toolbar } from "../parts.js";
import { href } from "../route.js";

/**
 * @typedef {object} Agent
 * @property {string} agentId
 * @property {string} name
 * @property {string} role
 * @property {boolean} active
 * @property {boolean} plugin
 * @property {string[]} channels
 * @property {number} pendingDeliveries
 * @property {number} maxPendingMessages
 * @property {number} [oldestPendingMs]
 * @property {number} deadLetters
 */

const maxRows = 200;

/**
 * Ranks how much attention an agent needs. The steps are coarse, so that rows do not jump about.
 * @param {Agent} agent
 */
function urgency(agent) {
  let score = 0;
  if (agent.pendingDeliveries >= agent.maxPendingMessages / 2) score += 4;
  if (agent.deadLetters > 0) score += 2;
  if ((agent.oldestPendingMs ?? 0) > 10_000) score += 1;
  return score;
}

/** @type {import("../parts.js").Column<Agent>[]} */
const columns = [
  ["Agent", (a) => [agentLink(a.agentId), a.name !== a.agentId && h("span.muted", {}, ` ${a.name}`)]],
  ["Kind", kindCell],
  ["Role", (a) => a.role],
  ["Channels", (a) => a.channels.slice(0, 20).map((id) => [channelLink(id), " "]), "wide"],
  ["Queue", queueCell, "number"],
  ["Oldest", (a) => a.oldestPendingMs && duration(a.oldestPendingMs), "number"],
  ["Dead", deadLettersCell, "number"],
  ["", (a) => a.active && h("button.quiet", { onclick: () => compose({ to: a.agentId }) }, "Send")],
];

/** @param {Agent} agent */
function kindCell({ agentId, plugin, active }) {
  const kind = plugin ? h("a", { href: href("plugins", { id: agentId }) }, "plugin") : "client";
  return [kind, !active && [" ", badge("ended")]];
}

/** @param {Agent} agent */
function queueCell({ pendingDeliveries: pending, maxPendingMessages: limit }) {
  return [`${number(pending)} / ${number(limit)} `, meter(pending, limit, "Queue")];
}

/** @param {Agent} agent */
function deadLettersCell({ agentId, deadLetters }) {
  return deadLetters > 0 && h("a.badge.bad", { href: href("dead-letters", { agent: agentId }) }, number(deadLetters));
}

/** @type {import("../parts.js").View} */
export async function agents({ text, show }, summary) {
  /** @type {Agent[]} */
  const all = (await get("../v1/agents")).agents;
  const active = all.filter((a) => a.active);
  const found = (show ? all : active)
    .filter((a) => matches(text, a.agentId, a.name, a.role, ...a.channels))
    .sort((a, b) => urgency(b) - urgency(a));
  const tiles = Object.entries({
    "Active agents": active.length,
    "Of them plugins": active.filter((a) => a.plugin).length,
    "Pending deliveries": all.reduce((sum, a) => sum + a.pendingDeliveries, 0),
    "Dead letters": summary.deadLetters,
  });
  return [
    h(
      "dl.tiles",
      {},
      tiles.map(([label, n]) => h("div.card", {}, h("dt", {}, label), h("dd", {}, number(n)))),
    ),
    toolbar(
      search("text", "Id, role or channel"),
      choice("show", "Sessions", ["Active", ["all", "Also ended"]]),
      found.length > maxRows && h("span.muted", {}, `${maxRows} of ${number(found.length)}, those in trouble first`),
    ),
    table(found.slice(0, maxRows), columns, {
      key: (a) => a.agentId,
      none: all.length > 0 ? "No agent matches." : "No agent has joined yet.",
    }),
  ];
}
