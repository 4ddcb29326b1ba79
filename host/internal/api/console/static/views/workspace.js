import { get } from "../api.js";
import { h } from "../dom.js";
import { agentLink, badge, channelLink, choice, matches, search, table, time, toolbar } from "../parts.js";
import { href } from "../route.js";

/** @typedef {import("../../../../../../sdk-guest/js/src/types.gen.js").Task} Task */
/** @typedef {import("../../../../../../sdk-guest/js/src/types.gen.js").Goal} Goal */
/** @typedef {import("../../../../../../sdk-guest/js/src/types.gen.js").Claim} Claim */
/** @typedef {import("../../../../../../sdk-guest/js/src/types.gen.js").Memory} Memory */

/**
 * @param {string} title
 * @param {(string | null | undefined)[]} more
 */
const titled = (title, ...more) => [h("strong", {}, title), more.map((text) => text && h("small", {}, text))];

/** @type {Map<string, { label: string, statuses?: string[], show: (rows: any[]) => import("../dom.js").Child }>} */
const parts = new Map(
  Object.entries({
    tasks: {
      label: "Tasks",
      statuses: ["pending", "accepted", "in-progress", "blocked", "done", "cancelled"],
      show: (/** @type {Task[]} */ rows) =>
        table(
          rows,
          [
            ["Priority", (t) => badge(t.priority)],
            ["Task", (t) => titled(t.title, t.description, t.result, t.reason), "prose"],
            ["Status", (t) => badge(t.status)],
            ["From", (t) => agentLink(t.dispatcherAgentId)],
            ["Held by", (t) => agentLink(t.assignedAgentId)],
            ["Changed", (t) => time(t.updatedAt)],
          ],
          { key: (t) => t.taskId, none: "There are no such tasks." },
        ),
    },
    goals: {
      label: "Goals",
      statuses: ["active", "paused", "completed"],
      show: (/** @type {Goal[]} */ rows) =>
        table(
          rows,
          [
            ["Kind", (g) => g.type.replace("_", " ")],
            [
              "Goal",
              (g) =>
                titled(
                  g.title,
                  g.description,
                  rows.filter((up) => up.goalId === g.parentGoalId).map((up) => `Part of: ${up.title}`)[0],
                ),
              "prose",
            ],
            ["Status", (g) => badge(g.status)],
            ["Owner", (g) => agentLink(g.ownerAgentId)],
            [
              "Tasks done",
              ({ progress: p }) => [
                `${p.completedTasks} / ${p.totalTasks} `,
                h("progress", { value: p.completedTasks, max: p.totalTasks || 1, "aria-label": "Tasks done" }),
              ],
              "number",
            ],
          ],
          { key: (g) => g.goalId, none: "There are no such goals." },
        ),
    },
    claims: {
      label: "Claims",
      show: (/** @type {Claim[]} */ rows) =>
        table(
          rows,
          [
            ["File", (c) => [h("code", {}, c.filePath), c.reason && h("small", {}, c.reason)], "prose"],
            ["Agent", (c) => agentLink(c.agentId)],
            ["Since", (c) => time(c.claimedAt)],
            ["Until", (c) => time(c.expiresAt)],
          ],
          { key: (c) => `${c.claimId} ${c.filePath}`, none: "There are no such claims." },
        ),
    },
    memory: {
      label: "Memory",
      show: (/** @type {Memory[]} */ rows) =>
        table(
          rows,
          [
            ["Seen by", (m) => agentLink(m.ownerAgentId) || (m.channelId ? channelLink(m.channelId) : "everyone")],
            ["Key and value", (m) => titled(m.key, m.value), "prose"],
            ["Layer", (m) => badge(m.layer)],
            ["Author", (m) => agentLink(m.authorAgentId)],
            ["Changed", (m) => time(m.updatedAt)],
          ],
          { key: (m) => m.memoryId, none: "There are no such memories." },
        ),
    },
  }),
);

/** @type {import("../parts.js").View} */
export async function workspace({ part = "tasks", status, text }) {
  const name = parts.has(part) ? part : "tasks";
  /** @type {object[]} */
  const rows = await get(`api/workspace/${name}`, { status });
  const { statuses, show } = parts.get(name) ?? {};
  return [
    toolbar(
      h(
        "nav.tabs",
        { "aria-label": "Parts" },
        [...parts].map(([id, { label }]) =>
          h("a", { href: href("workspace", { part: id }), "aria-current": id === name && "page" }, label),
        ),
      ),
      search("text", "Any text"),
      statuses && choice("status", "Status", ["Any status", ...statuses]),
      rows.length === 500 && h("span.muted", {}, "Only the first 500 are shown and searched"),
    ),
    show?.(rows.filter((row) => matches(text, ...Object.values(row)))),
  ];
}
