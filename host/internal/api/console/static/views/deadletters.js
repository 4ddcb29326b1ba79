import { get } from "../api.js";
import { h } from "../dom.js";
import { agentLink, badge, opener, search, split, table, time, toolbar } from "../parts.js";
import { deadLetterActions, delivery } from "./delivery.js";

/** @typedef {import("./messages.js").Row & { reason: string, error: string, attempts: number }} Letter */

/** @type {import("../parts.js").View} */
export async function deadLetters({ id, agent }) {
  /** @type {[Letter[], import("../dom.js").Child]} */
  const [letters, detail] = await Promise.all([get("api/dead-letters", { agent }), id && delivery(id)]);
  return [
    toolbar(search("agent", "Recipient's id"), letters.length === 100 && h("span.muted", {}, "The oldest 100")),
    split(
      table(
        letters,
        [
          ["Given up", (l) => time(l.at)],
          ["From", (l) => agentLink(l.from)],
          ["To", (l) => agentLink(l.to)],
          [
            "Message, and why",
            (l) => [
              opener(l.deliveryId, [h("span.type", {}, l.type), " ", l.preview || "(empty)"]),
              h("small", {}, badge(l.reason), " ", l.error),
            ],
            "wide",
          ],
          ["Attempts", (l) => l.attempts, "number"],
          ["", (l) => deadLetterActions(l.deliveryId), "actions"],
        ],
        { key: (l) => l.deliveryId, chosen: id, none: "There are no dead letters." },
      ),
      detail,
    ),
  ];
}
