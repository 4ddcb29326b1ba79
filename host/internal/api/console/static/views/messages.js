import { get } from "../api.js";
import { h } from "../dom.js";
import { count, priorities } from "../format.js";
import { agentLink, badge, channelLink, choice, opener, search, split, table, time, toolbar } from "../parts.js";
import { changed } from "../route.js";
import { delivery } from "./delivery.js";

/**
 * @typedef {{ deliveryId: string, at: string, from: string, to: string, channelId: string, priority: number, type:
 *   string, state: string, preview: string }} Row
 */

let newestShown = 0;

/** @type {import("../parts.js").View} */
export async function messages({ id, through, ...filters }, { position }) {
  // On a busy bus, a row would be gone before it could be chosen.
  const held =
    !through &&
    newestShown > 0 &&
    position - newestShown > 10 &&
    document.querySelector(".list tbody:hover, .list tbody :focus-visible") !== null;
  if (!held) newestShown = position;
  /** @type {[{ rows: Row[], older: number }, import("../dom.js").Child]} */
  const [{ rows, older }, detail] = await Promise.all([
    get("api/messages", { ...filters, through: through ?? newestShown }),
    id && delivery(id),
  ]);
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
    split(
      [
        table(
          rows,
          [
            ["Time", (r) => time(r.at)],
            ["From", (r) => agentLink(r.from)],
            ["To", (r) => [r.channelId && [channelLink(r.channelId), " "], agentLink(r.to)]],
            [
              "Message",
              (r) =>
                opener(r.deliveryId, [
                  r.priority > 1 && [badge(priorities[r.priority]), " "],
                  h("span.type", {}, r.type),
                  " ",
                  r.preview,
                ]),
              "wide",
            ],
            ["State", (r) => badge(r.state)],
          ],
          {
            key: (r) => r.deliveryId,
            chosen: id,
            none: older > 0 ? "None in this stretch. Older ones may match." : "No delivery matches.",
          },
        ),
        toolbar(
          through && h("a.button", { href: changed({ through: "" }) }, "Newest"),
          older > 0 && h("a.button", { href: changed({ through: String(older) }) }, "Older"),
        ),
      ],
      detail,
    ),
  ];
}
