import { get } from "../api.js";
import { h } from "../dom.js";
import { agentLink, badge, opener, search, split, table, time, toolbar } from "../parts.js";
import { deadLetterActions, delivery } from "./delivery.js";

/** @typedef {import("./messages.js").Row & { reason: string, error: string, attempts: number }} Letter */

/** @type {import("../parts.js").Column<Letter>[]} */
const columns = [
  ["Given up", (letter) => time(letter.at)],
  ["From", (letter) => agentLink(letter.from)],
  ["To", (letter) => agentLink(letter.to)],
  ["Message, and why", messageCell, "wide"],
  ["Attempts", (letter) => letter.attempts, "number"],
  ["", (letter) => deadLetterActions(letter.deliveryId), "actions"],
];

/** @param {Letter} letter */
function messageCell({ deliveryId, type, preview, reason, error }) {
  return [
    opener(deliveryId, [h("span.type", {}, type), " ", preview || "(empty)"]),
    h("small", {}, badge(reason), " ", error),
  ];
}

/** @type {import("../parts.js").View} */
export async function deadLetters({ id, agent }) {
  /** @type {[Letter[], import("../dom.js").Child]} */
  const [letters, detail] = await Promise.all([get("api/dead-letters", { agent }), id && delivery(id)]);
  const list = table(letters, columns, {
    key: (letter) => letter.deliveryId,
    chosen: id,
    none: "There are no dead letters.",
  });
  return [
    toolbar(search("agent", "Recipient's id"), letters.length === 100 && h("span.muted", {}, "The oldest 100")),
    split(list, detail),
  ];
}
