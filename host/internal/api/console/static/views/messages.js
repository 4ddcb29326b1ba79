import { get } from "../api.js";
import { h } from "../dom.js";
import { count, priorities } from "../format.js";
import { agentLink, badge, channelLink, choice, opener, search, split, table, time, toolbar } from "../parts.js";
import { hrefWith } from "../route.js";
import { delivery } from "./delivery.js";

/**
 * @typedef {{ deliveryId: string, at: string, from: string, to: string, channelId: string, priority: number, type:
 *   string, state: string, preview: string }} Row
 */

/** @type {import("../parts.js").Column<Row>[]} */
const columns = [
  ["Time", (row) => time(row.at)],
  ["From", (row) => agentLink(row.from)],
  ["To", (row) => [row.channelId && [channelLink(row.channelId), " "], agentLink(row.to)]],
  ["Message", messageCell, "wide"],
  ["State", (row) => badge(row.state)],
];

/** @param {Row} row */
function messageCell({ deliveryId, priority, type, preview }) {
  return opener(deliveryId, [
    priority > 1 && [badge(priorities[priority]), " "],
    h("span.type", {}, type),
    " ",
    preview,
  ]);
}

let newestShown = 0;

/** @type {import("../parts.js").View} */
export async function messages({ id, through, ...filters }, { position }) {
  // Hold the list still while the operator points at it. On a busy bus, a row would be gone before it could be chosen.
  const choosing = document.querySelector(".list tbody:hover, .list tbody :focus-visible") !== null;
  const held = choosing && !through && newestShown > 0 && position - newestShown > 10;
  if (!held) newestShown = position;
  /** @type {[{ rows: Row[], older: number }, import("../dom.js").Child]} */
  const [{ rows, older }, detail] = await Promise.all([
    get("api/messages", { ...filters, through: through ?? newestShown }),
    id && delivery(id),
  ]);
  const none = older > 0 ? "None in this stretch. Older ones may match." : "No delivery matches.";
  const list = table(rows, columns, { key: (row) => row.deliveryId, chosen: id, none });
  const paging = toolbar(
    through && h("a.button", { href: hrefWith({ through: "" }) }, "Newest"),
    older > 0 && h("a.button", { href: hrefWith({ through: String(older) }) }, "Older"),
  );
  return [
    toolbar(
      search("text", "Content or type"),
      search("agent", "Agent's id"),
      search("channel", "Channel"),
      choice("priority", "Priority", [
        "Any priority",
        ["1", "advisory and up"],
        ["2", "steering and up"],
        ["3", "interrupt"],
      ]),
      choice("state", "State", ["Any state", "queued", "surfaced", "acknowledged", "expired", "dropped"]),
      held && h("span.muted", {}, `Held while you choose: ${count(position - newestShown, "newer", "newer")}`),
    ),
    split([list, paging], detail),
  ];
}
