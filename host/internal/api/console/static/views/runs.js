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
/** @typedef {{ seq: number, ms: number, who: string, what: string, text: string, tone: string }} Turn */

const [maxEvents, maxLanes] = [3000, 40];

/**
 * A log only grows, so that of the open run is kept.
 * @type {{ id: string, events: RunEvent[] }}
 */
let log = { id: "", events: [] };

/** @param {Run} run */
async function eventsOf({ id, lastSeq }) {
  const events = log.id === id ? log.events : [];
  const afterSeq = events.at(-1)?.seq ?? 0;
  if (afterSeq >= lastSeq || events.length >= maxEvents) return events;
  log = { id, events: [...events, ...(await get(`../runs/${id}/events`, { afterSeq, limit: 500 }))] };
  return log.events;
}

/** @param {Record<string, unknown>} payload */
function gist(payload) {
  const fields = Object.entries(payload).filter(([key, value]) => value !== "" && !/(id|version)$/i.test(key));
  return clip(
    fields.map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`).join(" · "),
    600,
  );
}

/**
 * @param {Run} run
 * @param {RunEvent[]} events
 * @returns {Turn[]}
 */
function turnsOf(run, events) {
  return events.flatMap(({ seq, ts, type, data }) => {
    const at = { seq, ms: Date.parse(ts) - Date.parse(run.createdAt) };
    if (type === "worker.failed") return { ...at, who: data.participantId, what: "Failed", text: "", tone: "bad" };
    if (type !== "message.received") return [];
    return {
      ...at,
      who: data.sender,
      what: data.messageType,
      text: gist(data.payload ?? {}),
      tone: data.messageType === "Commitment" ? "good" : "",
    };
  });
}

/** @param {Run} run */
const lasted = (run) => Math.max(1, (run.endedAt ? Date.parse(run.endedAt) : Date.now()) - Date.parse(run.createdAt));

/**
 * A lane for each participant, and time to the right.
 * @param {Run} run
 * @param {Turn[]} turns
 */
function timeline(run, turns) {
  const lanes = run.participants.slice(0, maxLanes);
  const span = Math.max(lasted(run), turns.at(-1)?.ms ?? 0);
  const [x, y] = [
    (/** @type {number} */ ms) => 130 + (440 * ms) / span,
    (/** @type {number} */ lane) => 18 + 30 * lane,
  ];
  const ticks = [0, 0.5, 1].map((share) =>
    h("text.muted", { x: x(share * span), y: y(lanes.length), "text-anchor": "middle" }, duration(share * span)),
  );
  return h(
    "svg.timeline",
    { viewBox: `0 0 610 ${y(lanes.length) + 10}`, role: "img", "aria-label": "When each participant spoke" },
    lanes.map((id, i) =>
      h(
        "g",
        {},
        h("text", { x: 0, y: y(i) + 4 }, clip(id, 17)),
        h("line", { x1: x(0), x2: x(span), y1: y(i), y2: y(i) }),
      ),
    ),
    ticks,
    turns.map(
      (turn) =>
        lanes.includes(turn.who) &&
        h(
          `circle.${turn.tone}`,
          { cx: x(turn.ms), cy: y(lanes.indexOf(turn.who)), r: 7 },
          h("title", {}, `${turn.what} at ${duration(turn.ms)}`),
        ),
    ),
  );
}

/** @param {Run | null} run */
async function detail(run) {
  if (!run) return panel("Run", empty("It is not in the database. Retention may have removed it."));
  const events = await eventsOf(run);
  const turns = turnsOf(run, events);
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
    timeline(run, turns),
    h(
      "ol.steps",
      {},
      turns.map((turn) =>
        h(
          "li",
          { "data-key": turn.seq },
          h("span.muted", {}, `+${duration(turn.ms)}`),
          h(
            "span",
            {},
            h("strong", {}, turn.who),
            " ",
            h(`span.badge.${turn.tone}`, {}, turn.what),
            h("small", {}, turn.text),
          ),
        ),
      ),
    ),
    events.length >= maxEvents &&
      h("p.muted", {}, `These are of its first ${number(maxEvents)} events. macp-host runs show has all.`),
  );
}

/** @type {import("../parts.js").View} */
export async function runs({ id, status }) {
  /** @type {{ rows: Run[], total: number, chosen: Run | null }} */
  const { rows, total, chosen } = await get("api/runs", { status, id });
  return [
    toolbar(
      choice("status", "Status", ["Any status", "running", "completed", "failed", "cancelled"]),
      total > rows.length && h("span.muted", {}, `The latest ${rows.length} of ${number(total)}`),
    ),
    split(
      table(
        rows,
        [
          ["Started", (r) => time(r.createdAt)],
          ["Run", (r) => opener(r.id, r.name), "wide"],
          ["Status", (r) => badge(r.status)],
          ["Took", (r) => duration(lasted(r)), "number"],
        ],
        {
          key: (r) => r.id,
          chosen: id,
          none: ["There are no such runs. ", h("code", {}, "macp-host runs start"), " starts one."],
        },
      ),
      id && (await detail(chosen)),
      "even",
    ),
  ];
}
