import { get } from "../api.js";
import { h } from "../dom.js";
import { clip, count, number } from "../format.js";
import { agentLink, channelLink, empty, matches, search, split, table, toolbar } from "../parts.js";
import { href } from "../route.js";

/** @typedef {{ from: string, to: string, channelId: string, count: number }} Flow */
/** @typedef {{ id: string, channel: boolean, count: number, x: number, y: number }} Place */
/** @typedef {{ from: Place, to: Place, count: number }} Edge */

const [width, height, maxAgents, maxChannels] = [820, 640, 28, 6];

/**
 * A channel is a place between its writers and its readers.
 * @param {Flow[]} flows
 */
function edgesOf(flows) {
  /** @type {Map<string, Place>} */
  const places = new Map();
  /** @type {Map<string, Edge>} */
  const edges = new Map();
  for (const flow of flows) {
    const keys = [`@${flow.from}`, ...(flow.channelId ? [`#${flow.channelId}`] : []), `@${flow.to}`];
    const path = keys.map(
      (key) => places.get(key) ?? { id: key.slice(1), channel: key[0] === "#", count: 0, x: 0, y: 0 },
    );
    for (const [i, place] of path.entries()) {
      places.set(keys[i], place);
      place.count += flow.count;
      if (i === 0 || keys[i - 1] === keys[i]) continue;
      const key = JSON.stringify([keys[i - 1], keys[i]]);
      edges.set(key, { from: path[i - 1], to: place, count: flow.count + (edges.get(key)?.count ?? 0) });
    }
  }
  return [...edges.values()].sort((a, b) => b.count - a.count);
}

/**
 * Takes the busiest edges while there is room for their ends. Places go round by id, so that they stay put.
 * @param {Edge[]} edges
 */
function arrange(edges) {
  /** @type {Set<Place>} */
  const placed = new Set();
  const ofKind = (/** @type {Place[]} */ places, /** @type {boolean} */ channel) =>
    places.filter((p) => p.channel === channel);
  const drawn = edges.filter(({ from, to }) => {
    const together = [...new Set([...placed, from, to])];
    return (
      ofKind(together, false).length <= maxAgents &&
      ofKind(together, true).length <= maxChannels &&
      placed.add(from).add(to)
    );
  });
  for (const channel of [false, true]) {
    const ring = ofKind([...placed], channel).sort((a, b) => a.id.localeCompare(b.id));
    const radius = channel ? (ring.length > 1 ? 105 : 0) : 265;
    for (const [i, place] of ring.entries()) {
      const angle = (2 * Math.PI * (i + 0.5)) / ring.length;
      [place.x, place.y] = [radius * Math.sin(angle), -radius * Math.cos(angle)];
    }
  }
  return { places: [...placed], drawn };
}

/**
 * It bends to the right, so that the way back is another line.
 * @param {Edge} edge
 * @param {number} most
 */
function arrow({ from, to, count: n }, most) {
  const bend = { x: (from.x + to.x) / 2 - (to.y - from.y) / 9, y: (from.y + to.y) / 2 + (to.x - from.x) / 9 };
  const short = (/** @type {Place} */ end, /** @type {number} */ by) => {
    const share = Math.min(0.9, by / Math.hypot(bend.x - end.x, bend.y - end.y));
    return `${(end.x + (bend.x - end.x) * share).toFixed(1)} ${(end.y + (bend.y - end.y) * share).toFixed(1)}`;
  };
  const kind = from.channel || to.channel ? "broadcast" : "direct";
  return h(
    `path.${kind}`,
    {
      d: `M${short(from, 17)} Q${bend.x} ${bend.y} ${short(to, 27)}`,
      "stroke-width": 1 + 4 * Math.sqrt(n / most),
      "marker-end": `url(#${kind})`,
    },
    h("title", {}, `${from.id} → ${to.id}: ${count(n, "delivery", "deliveries")}`),
  );
}

/** @param {Place} place */
function dot({ id, channel, x, y, count: n }) {
  const side = Math.abs(x) < 60 || channel ? 0 : Math.sign(x);
  const label = side ? { x: x + 19 * side, y: y + 5 } : { x, y: y + (y < 0 && !channel ? -21 : 31) };
  return h(
    "svg:a",
    { href: href("messages", channel ? { channel: id } : { agent: id }), "data-key": `${channel} ${id}` },
    h("title", {}, `${id}: ${count(n, "delivery", "deliveries")}`),
    channel ? h("rect", { x: x - 12, y: y - 12, width: 24, height: 24, rx: 6 }) : h("circle", { cx: x, cy: y, r: 12 }),
    h("text", { ...label, "text-anchor": ["end", "middle", "start"][side + 1] }, (channel ? "#" : "") + clip(id, 16)),
  );
}

/** @type {import("../parts.js").View} */
export async function graph({ text }) {
  /** @type {Flow[]} */
  const flows = await get("api/traffic");
  const edges = edgesOf(flows.filter((flow) => matches(text, flow.from, flow.to, flow.channelId)));
  const { places, drawn } = arrange(edges.slice(0, 300));
  const total = count(
    flows.reduce((sum, flow) => sum + flow.count, 0),
    "delivery",
    "deliveries",
  );
  const head = (/** @type {string} */ kind) =>
    h(
      "marker",
      {
        id: kind,
        viewBox: "0 0 10 10",
        refX: 1,
        refY: 5,
        markerWidth: 11,
        markerHeight: 11,
        markerUnits: "userSpaceOnUse",
        orient: "auto",
      },
      h("path", { d: "M0 0L10 5L0 10z" }),
    );
  const link = (/** @type {Place} */ place) => (place.channel ? channelLink(place.id) : agentLink(place.id));
  return [
    toolbar(
      search("text", "Agent or channel"),
      h(
        "span.muted",
        {},
        `The latest ${total}${drawn.length < edges.length ? `; the busiest ${drawn.length} of ${number(edges.length)} links are drawn` : ""}`,
      ),
    ),
    edges.length === 0
      ? empty("No such mail has been sent.")
      : split(
          h(
            "svg.card.graph",
            { viewBox: `${-width / 2} ${-height / 2} ${width} ${height}`, "aria-label": "Who writes to whom" },
            h("defs", {}, head("direct"), head("broadcast")),
            h(
              "g",
              {},
              drawn.map((edge) => arrow(edge, edges[0].count)),
            ),
            places.map(dot),
          ),
          table(
            edges.slice(0, 16),
            [
              ["From", (e) => link(e.from)],
              ["To", (e) => link(e.to)],
              ["Deliveries", (e) => number(e.count), "number"],
            ],
            { key: (e) => JSON.stringify([e.from.id, e.from.channel, e.to.id, e.to.channel]), none: "" },
          ),
        ),
  ];
}
