import { get } from "../api.js";
import { h } from "../dom.js";
import { agentLink, badge, channelLink, choice, matches, search, table, time, toolbar } from "../parts.js";
import { href } from "../route.js";

/** @import { Claim, Goal, Memory, Task } from "../../../../../../sdk-guest/js/src/types.gen.js" */

/**
 * @param {string} title
 * @param {(string | null | undefined)[]} more
 */
const titled = (title, ...more) => [h("strong", {}, title), more.map((text) => text && h("small", {}, text))];

/** @param {Task[]} tasks */
function taskTable(tasks) {
  return table(
    tasks,
    [
      ["Priority", (t) => badge(t.priority)],
      ["Task", (t) => titled(t.title, t.description, t.result, t.reason), "prose"],
      ["Status", (t) => badge(t.status)],
      ["From", (t) => agentLink(t.dispatcherAgentId)],
      ["Held by", (t) => agentLink(t.assignedAgentId)],
      ["Changed", (t) => time(t.updatedAt)],
    ],
    { key: (t) => t.taskId, none: "There are no such tasks." },
  );
}

/** @param {Goal[]} goals */
function goalTable(goals) {
  /** @param {Goal} goal */
  function goalCell({ title, description, parentGoalId }) {
    const parent = goals.find(({ goalId }) => goalId === parentGoalId);
    return titled(title, description, parent && `Part of: ${parent.title}`);
  }
  return table(
    goals,
    [
      ["Kind", (g) => g.type.replace("_", " ")],
      ["Goal", goalCell, "prose"],
      ["Status", (g) => badge(g.status)],
      ["Owner", (g) => agentLink(g.ownerAgentId)],
      ["Tasks done", progressCell, "number"],
    ],
    { key: (g) => g.goalId, none: "There are no such goals." },
  );
}

/** @param {Goal} goal */
function progressCell({ progress: { completedTasks, totalTasks } }) {
  const bar = h("progress", { value: completedTasks, max: totalTasks || 1, "aria-label": "Tasks done" });
  return [`${completedTasks} / ${totalTasks} `, bar];
}

/** @param {Claim[]} claims */
function claimTable(claims) {
  return table(
    claims,
    [
      ["File", (c) => [h("code", {}, c.filePath), c.reason && h("small", {}, c.reason)], "prose"],
      ["Agent", (c) => agentLink(c.agentId)],
      ["Since", (c) => time(c.claimedAt)],
      ["Until", (c) => time(c.expiresAt)],
    ],
    { key: (c) => `${c.claimId} ${c.filePath}`, none: "There are no such claims." },
  );
}

/** @param {Memory[]} memories */
function memoryTable(memories) {
  return table(
    memories,
    [
      ["Seen by", (m) => agentLink(m.ownerAgentId) || (m.channelId ? channelLink(m.channelId) : "everyone")],
      ["Key and value", (m) => titled(m.key, m.value), "prose"],
      ["Layer", (m) => badge(m.layer)],
      ["Author", (m) => agentLink(m.authorAgentId)],
      ["Changed", (m) => time(m.updatedAt)],
    ],
    { key: (m) => m.memoryId, none: "There are no such memories." },
  );
}

/** @type {Map<string, { label: string, statuses?: string[], show: (rows: any[]) => import("../dom.js").Child }>} */
const parts = new Map(
  Object.entries({
    tasks: {
      label: "Tasks",
      statuses: ["pending", "accepted", "in-progress", "blocked", "done", "cancelled"],
      show: taskTable,
    },
    goals: { label: "Goals", statuses: ["active", "paused", "completed"], show: goalTable },
    claims: { label: "Claims", show: claimTable },
    memory: { label: "Memory", show: memoryTable },
  }),
);

/** @type {import("../parts.js").View} */
export async function workspace({ part = "tasks", status, text }) {
  const name = parts.has(part) ? part : "tasks";
  /** @type {object[]} */
  const rows = await get(`api/workspace/${name}`, { status });
  const { statuses, show } = parts.get(name) ?? {};
  const tabs = [...parts].map(([id, { label }]) =>
    h("a", { href: href("workspace", { part: id }), "aria-current": id === name && "page" }, label),
  );
  return [
    toolbar(
      h("nav.tabs", { "aria-label": "Parts" }, tabs),
      search("text", "Any text"),
      statuses && choice("status", "Status", ["Any status", ...statuses]),
      rows.length === 500 && h("span.muted", {}, "Only the first 500 are shown and searched"),
    ),
    show?.(rows.filter((row) => matches(text, ...Object.values(row)))),
  ];
}
