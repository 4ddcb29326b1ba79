import { get } from "../api.js";
import { h } from "../dom.js";
import { clip, count, number } from "../format.js";
import { agentLink, channelLink, empty, matches, search, split, table, toolbar } from "../parts.js";
import { href } from "../route.js";

/** @typedef {{ from: string, to: string, channelId: string, count: number }} Flow */
/** @typedef {{ id: string, channel: boolean, count: number, x: number, y: number }} Vertex */
/** @typedef {{ from: Vertex, to: Vertex, count: number }} Edge */

const width = 820;
const height = 640;
const maxAgents = 28;
const maxChannels = 6;

/**
 * Returns the graph's edges, busiest first. A channel is a vertex between its writers and its readers.
 * @param {Flow[]} flows
 */
function edgesOf(flows) {
  /** @type {Map<string, Vertex>} */
  const vertices = new Map();
  /** @type {Map<string, Edge>} */
  const edges = new Map();
  for (const flow of flows) {
    const keys = [`@${flow.from}`, ...(flow.channelId ? [`#${flow.channelId}`] : []), `@${flow.to}`];
    const path = keys.map(
      (key) => vertices.get(key) ?? { id: key.slice(1), channel: key[0] === "#", count: 0, x: 0, y: 0 },
    );
    for (const [i, vertex] of path.entries()) {
      vertices.set(keys[i], vertex);
      vertex.count += flow.count;
      if (i === 0 || keys[i - 1] === keys[i]) continue;
      const key = JSON.stringify([keys[i - 1], keys[i]]);
      edges.set(key, { from: path[i - 1], to: vertex, count: flow.count + (edges.get(key)?.count ?? 0) });
    }
  }
  return [...edges.values()].sort((a, b) => b.count - a.count);
}

/**
 * Picks the busiest edges while there is room for their ends, and positions those ends.
 * @param {Edge[]} edges
 */
function arrange(edges) {
  /** @type {Vertex[]} */
  let vertices = [];
  const drawn = [];
  for (const edge of edges) {
    const withEnds = [...new Set([...vertices, edge.from, edge.to])];
    const channelCount = withEnds.filter((vertex) => vertex.channel).length;
    if (channelCount > maxChannels || withEnds.length - channelCount > maxAgents) continue;
    vertices = withEnds;
    drawn.push(edge);
  }
  const agents = vertices.filter((vertex) => !vertex.channel);
  const channels = vertices.filter((vertex) => vertex.channel);
  putOnCircle(agents, 265);
  putOnCircle(channels, channels.length > 1 ? 105 : 0);
  return { vertices, drawn };
}

/**
 * Spreads vertices round a circle in the order of their ids, so that they stay put between refreshes.
 * @param {Vertex[]} vertices
 * @param {number} radius
 */
function putOnCircle(vertices, radius) {
  const sorted = vertices.toSorted((a, b) => a.id.localeCompare(b.id));
  for (const [i, vertex] of sorted.entries()) {
    const angle = (2 * Math.PI * (i + 0.5)) / sorted.length;
    vertex.x = radius * Math.sin(angle);
    vertex.y = -radius * Math.cos(angle);
  }
}

/**
 * Draws an edge. It bends to the right, so that the opposite edge is a separate line.
 * @param {Edge} edge
 * @param {number} maxCount
 */
function drawEdge({ from, to, count: n }, maxCount) {
  const bend = { x: (from.x + to.x) / 2 - (to.y - from.y) / 9, y: (from.y + to.y) / 2 + (to.x - from.x) / 9 };
  const pointNear = (/** @type {Vertex} */ end, /** @type {number} */ gap) => {
    const share = Math.min(0.9, gap / Math.hypot(bend.x - end.x, bend.y - end.y));
    return `${(end.x + (bend.x - end.x) * share).toFixed(1)} ${(end.y + (bend.y - end.y) * share).toFixed(1)}`;
  };
  const kind = from.channel || to.channel ? "broadcast" : "direct";
  return h(
    `path.${kind}`,
    {
      d: `M${pointNear(from, 17)} Q${bend.x} ${bend.y} ${pointNear(to, 27)}`,
      "stroke-width": 1 + 4 * Math.sqrt(n / maxCount),
      "marker-end": `url(#${kind})`,
    },
    h("title", {}, `${from.id} → ${to.id}: ${count(n, "delivery", "deliveries")}`),
  );
}

/** @param {string} kind */
function arrowhead(kind) {
  const size = { markerWidth: 11, markerHeight: 11, markerUnits: "userSpaceOnUse" };
  return h(
    "marker",
    { id: kind, viewBox: "0 0 10 10", refX: 1, refY: 5, ...size, orient: "auto" },
    h("path", { d: "M0 0L10 5L0 10z" }),
  );
}

/**
 * Puts the label beside an agent on the circle's left or right, and otherwise above or below the vertex.
 * @param {Vertex} vertex
 */
function labelPosition({ channel, x, y }) {
  if (!channel && x <= -60) return { x: x - 19, y: y + 5, "text-anchor": "end" };
  if (!channel && x >= 60) return { x: x + 19, y: y + 5, "text-anchor": "start" };
  const above = !channel && y < 0;
  return { x, y: above ? y - 21 : y + 31, "text-anchor": "middle" };
}

/** @param {Vertex} vertex */
function drawVertex(vertex) {
  const { id, channel, x, y, count: n } = vertex;
  return h(
    "svg:a",
    { href: href("messages", channel ? { channel: id } : { agent: id }), "data-key": `${channel} ${id}` },
    h("title", {}, `${id}: ${count(n, "delivery", "deliveries")}`),
    channel ? h("rect", { x: x - 12, y: y - 12, width: 24, height: 24, rx: 6 }) : h("circle", { cx: x, cy: y, r: 12 }),
    h("text", labelPosition(vertex), (channel ? "#" : "") + clip(id, 16)),
  );
}

/**
 * @param {Vertex[]} vertices
 * @param {Edge[]} edges
 * @param {number} maxCount
 */
function drawing(vertices, edges, maxCount) {
  const arrows = edges.map((edge) => drawEdge(edge, maxCount));
  return h(
    "svg.card.graph",
    { viewBox: `${-width / 2} ${-height / 2} ${width} ${height}`, "aria-label": "Who writes to whom" },
    h("defs", {}, arrowhead("direct"), arrowhead("broadcast")),
    h("g", {}, arrows),
    vertices.map(drawVertex),
  );
}

/** @param {Edge[]} edges */
function edgeTable(edges) {
  const link = (/** @type {Vertex} */ vertex) => (vertex.channel ? channelLink(vertex.id) : agentLink(vertex.id));
  return table(
    edges,
    [
      ["From", (e) => link(e.from)],
      ["To", (e) => link(e.to)],
      ["Deliveries", (e) => number(e.count), "number"],
    ],
    { key: (e) => JSON.stringify([e.from.id, e.from.channel, e.to.id, e.to.channel]), none: "" },
  );
}

/** @type {import("../parts.js").View} */
export async function graph({ text }) {
  /** @type {Flow[]} */
  const flows = await get("api/traffic");
  const edges = edgesOf(flows.filter((flow) => matches(text, flow.from, flow.to, flow.channelId)));
  const { vertices, drawn } = arrange(edges.slice(0, 300));
  const total = flows.reduce((sum, flow) => sum + flow.count, 0);
  let caption = `The latest ${count(total, "delivery", "deliveries")}`;
  if (drawn.length < edges.length) {
    caption += `; the busiest ${drawn.length} of ${number(edges.length)} links are drawn`;
  }
  return [
    toolbar(search("text", "Agent or channel"), h("span.muted", {}, caption)),
    edges.length === 0
      ? empty("No such mail has been sent.")
      : split(drawing(vertices, drawn, edges[0].count), edgeTable(edges.slice(0, 16))),
  ];
}
