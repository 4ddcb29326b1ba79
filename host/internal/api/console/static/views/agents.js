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

const shown = 200;

/**
 * In coarse steps, so that rows do not jump about.
 * @param {Agent} a
 */
const need = (a) =>
  (a.deadLetters > 0 ? 2 : 0) +
  (a.pendingDeliveries >= a.maxPendingMessages / 2 ? 4 : 0) +
  ((a.oldestPendingMs ?? 0) > 10_000 ? 1 : 0);

/** @type {import("../parts.js").View} */
export async function agents({ text, show }, summary) {
  /** @type {Agent[]} */
  const all = (await get("../v1/agents")).agents;
  const active = all.filter((a) => a.active);
  const found = (show ? all : active)
    .filter((a) => matches(text, a.agentId, a.name, a.role, ...a.channels))
    .sort((a, b) => need(b) - need(a));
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
      found.length > shown && h("span.muted", {}, `${shown} of ${number(found.length)}, those in trouble first`),
    ),
    table(
      found.slice(0, shown),
      [
        ["Agent", (a) => [agentLink(a.agentId), a.name !== a.agentId && h("span.muted", {}, ` ${a.name}`)]],
        [
          "Kind",
          (a) => [
            a.plugin ? h("a", { href: href("plugins", { id: a.agentId }) }, "plugin") : "client",
            !a.active && [" ", badge("ended")],
          ],
        ],
        ["Role", (a) => a.role],
        ["Channels", (a) => a.channels.slice(0, 20).map((id) => [channelLink(id), " "]), "wide"],
        [
          "Queue",
          (a) => [
            `${number(a.pendingDeliveries)} / ${number(a.maxPendingMessages)} `,
            meter(a.pendingDeliveries, a.maxPendingMessages, "Queue"),
          ],
          "number",
        ],
        ["Oldest", (a) => a.oldestPendingMs && duration(a.oldestPendingMs), "number"],
        [
          "Dead",
          (a) =>
            a.deadLetters > 0 &&
            h("a.badge.bad", { href: href("dead-letters", { agent: a.agentId }) }, number(a.deadLetters)),
          "number",
        ],
        ["", (a) => a.active && h("button.quiet", { onclick: () => compose({ to: a.agentId }) }, "Send")],
      ],
      { key: (a) => a.agentId, none: all.length > 0 ? "No agent matches." : "No agent has joined yet." },
    ),
  ];
}
