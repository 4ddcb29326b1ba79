import { get, request } from "../api.js";
import { h } from "../dom.js";
import { clip, duration, number } from "../format.js";
import { action, badge, choice, empty, facts, opener, panel, split, table, time, toolbar } from "../parts.js";

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} name
 * @property {string} mode
 * @property {string[]} participants
 * @property {string} createdAt
 * @property {string} status
 * @property {string} error
 * @property {number} lastSeq
 * @property {string} endedAt
 */
/** @typedef {{ seq: number, ts: string, type: string, data: Record<string, any> }} RunEvent */
/** @typedef {{ seq: number, ms: number, who: string, what: string, text: string, tone: string }} Step */

const maxEvents = 3000;
const maxLanes = 40;

/**
 * The events of the open run that have been fetched. A run's log only grows, so they stay valid.
 * @type {{ id: string, events: RunEvent[] }}
 */
let log = { id: "", events: [] };

/** @param {Run} run */
async function eventsOf({ id, lastSeq }) {
  const events = log.id === id ? log.events : [];
  const afterSeq = events.at(-1)?.seq ?? 0;
  if (afterSeq >= lastSeq || events.length >= maxEvents) return events;
  const page = await get(`../runs/${id}/events`, { afterSeq, limit: 500 });
  log = { id, events: [...events, ...page] };
  return log.events;
}

/**
 * Describes a payload in one line, without its ids and versions.
 * @param {Record<string, unknown>} payload
 */
function summarize(payload) {
  const fields = Object.entries(payload).filter(([key, value]) => value !== "" && !/(id|version)$/i.test(key));
  const texts = fields.map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
  return clip(texts.join(" · "), 600);
}

/**
 * @param {Run} run
 * @param {RunEvent[]} events
 * @returns {Step[]}
 */
function stepsOf(run, events) {
  return events.flatMap(({ seq, ts, type, data }) => {
    const at = { seq, ms: Date.parse(ts) - Date.parse(run.createdAt) };
    if (type === "worker.failed") return { ...at, who: data.participantId, what: "Failed", text: "", tone: "bad" };
    if (type !== "message.received") return [];
    return {
      ...at,
      who: data.sender,
      what: data.messageType,
      text: summarize(data.payload ?? {}),
      tone: data.messageType === "Commitment" ? "good" : "",
    };
  });
}

/** @param {Run} run */
function elapsedMs(run) {
  const end = run.endedAt ? Date.parse(run.endedAt) : Date.now();
  return Math.max(1, end - Date.parse(run.createdAt));
}

/**
 * Draws a lane for each participant, with time running to the right.
 * @param {Run} run
 * @param {Step[]} steps
 */
function timeline(run, steps) {
  const lanes = run.participants.slice(0, maxLanes);
  const span = Math.max(elapsedMs(run), steps.at(-1)?.ms ?? 0);
  const x = (/** @type {number} */ ms) => 130 + (440 * ms) / span;
  const y = (/** @type {number} */ lane) => 18 + 30 * lane;
  const lines = lanes.map((id, i) =>
    h(
      "g",
      {},
      h("text", { x: 0, y: y(i) + 4 }, clip(id, 17)),
      h("line", { x1: x(0), x2: x(span), y1: y(i), y2: y(i) }),
    ),
  );
  const dots = steps.map(({ who, what, ms, tone }) => {
    const lane = lanes.indexOf(who);
    const title = h("title", {}, `${what} at ${duration(ms)}`);
    return lane >= 0 && h(`circle.${tone}`, { cx: x(ms), cy: y(lane), r: 7 }, title);
  });
  const ticks = [0, 0.5, 1].map((share) =>
    h("text.muted", { x: x(share * span), y: y(lanes.length), "text-anchor": "middle" }, duration(share * span)),
  );
  const viewBox = `0 0 610 ${y(lanes.length) + 10}`;
  return h("svg.timeline", { viewBox, role: "img", "aria-label": "When each participant spoke" }, lines, ticks, dots);
}

/** @param {Step} step */
function stepItem({ seq, ms, who, what, text, tone }) {
  return h(
    "li",
    { "data-key": seq },
    h("span.muted", {}, `+${duration(ms)}`),
    h("span", {}, h("strong", {}, who), " ", h(`span.badge.${tone}`, {}, what), h("small", {}, text)),
  );
}

/** @param {Run | null} run */
async function detail(run) {
  if (!run) return panel("Run", empty("It is not in the database. Retention may have removed it."));
  const events = await eventsOf(run);
  const steps = stepsOf(run, events);
  const cancel = () => request("POST", `../runs/${run.id}/cancel`, { body: { reason: "the operator cancelled it" } });
  return panel(
    run.name,
    facts([
      ["Status", [badge(run.status), " ", run.error]],
      ["Mode", run.mode],
      ["Id", h("code", {}, run.id)],
    ]),
    !run.endedAt &&
      toolbar(action("Cancel the run", cancel, "Cancelled.", "Cancel this run for all its participants?")),
    timeline(run, steps),
    h("ol.steps", {}, steps.map(stepItem)),
    events.length >= maxEvents &&
      h("p.muted", {}, `These are of its first ${number(maxEvents)} events. macp-host runs show has all.`),
  );
}

/** @type {import("../parts.js").Column<Run>[]} */
const columns = [
  ["Started", (run) => time(run.createdAt)],
  ["Run", (run) => opener(run.id, run.name), "wide"],
  ["Status", (run) => badge(run.status)],
  ["Took", (run) => duration(elapsedMs(run)), "number"],
];

/** @type {import("../parts.js").View} */
export async function runs({ id, status }) {
  /** @type {{ rows: Run[], total: number, chosen: Run | null }} */
  const { rows, total, chosen } = await get("api/runs", { status, id });
  const none = ["There are no such runs. ", h("code", {}, "macp-host runs start"), " starts one."];
  const list = table(rows, columns, { key: (run) => run.id, chosen: id, none });
  return [
    toolbar(
      choice("status", "Status", ["Any status", "running", "completed", "failed", "cancelled"]),
      total > rows.length && h("span.muted", {}, `The latest ${rows.length} of ${number(total)}`),
    ),
    split(list, id && (await detail(chosen)), "even"),
  ];
}
