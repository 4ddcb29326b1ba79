// The panel that shows one delivery, beside the stream or the dead letters.
import { get, HostError, orMissing, request } from "../api.js";
import { compose } from "../compose.js";
import { h } from "../dom.js";
import { bytes, count, duration, priorities } from "../format.js";
import { action, agentLink, badge, channelLink, empty, facts, opener, panel, time, toolbar } from "../parts.js";

/**
 * @typedef {object} Detail
 * @property {import("../../../../../../sdk-guest/js/src/types.gen.js").Delivery} delivery
 * @property {{ at: string, what: string, detail: string }[]} history
 * @property {import("./messages.js").Row[]} copies
 * @property {number} copyCount
 * @property {boolean} deadLetter
 */

const stepLabels = new Map(
  Object.entries({
    queued: "Queued",
    received: "Handed to its recipient",
    processed: "Acknowledged",
    retry: "Next attempt",
    "message.cancel": "Cancelled",
    "message.drop": "Dropped",
    "message.expire": "Expired",
    "message.prune": "Left out of a poll, for its budget",
    dead_letter: "Became a dead letter",
    "dead_letter.closed": "Retried or dropped by the operator",
  }),
);

/**
 * Adds the command to a refusal that needs the operator's decision, which the console does not offer.
 * @param {unknown} error
 * @param {string} id
 */
function withRetryCommand(error, id) {
  if (!(error instanceof HostError) || !["in_doubt", "diverged"].includes(error.metadata.reason)) return error;
  return new Error(`Not retried: ${error.message}. The command is: macp-host dead-letters retry ${id}`);
}

/** @param {string} id */
export function deadLetterActions(id) {
  const path = `../v1/dead-letters/${encodeURIComponent(id)}`;
  const retry = () => request("POST", `${path}/retry`).catch((error) => Promise.reject(withRetryCommand(error, id)));
  return [
    action("Retry", retry, "Delivered again."),
    action(
      "Drop",
      () => request("DELETE", path),
      "Dropped.",
      "Take this dead letter off the list? It cannot be retried afterwards.",
    ),
  ];
}

/**
 * @param {Detail["history"][number]} step
 * @param {number} sentAt
 */
function historyItem({ at, what, detail }, sentAt) {
  const elapsed = duration(Math.max(0, Date.parse(at) - sentAt));
  return h(
    "li",
    {},
    h("span.muted", { title: at }, `+${elapsed}`),
    h("span", {}, stepLabels.get(what) ?? what, h("small", {}, detail)),
  );
}

/** @param {string} id */
export async function delivery(id) {
  /** @type {Detail | null} */
  const detail = await get("api/delivery", { id }).catch(orMissing);
  if (!detail) return panel("Delivery", empty("It is not in the database. Retention may have removed it."));
  const { delivery: d, history, copies, copyCount } = detail;
  const size = d.context.payloadByteSize;
  const historyItems = history.map((step) => historyItem(step, Date.parse(d.timestamp)));
  const copyItems = copies.map((copy) => h("li", {}, opener(copy.deliveryId, copy.to), badge(copy.state)));
  return panel(
    "Delivery",
    facts([
      ["From", agentLink(d.from.agentId)],
      ["To", [agentLink(d.destinationAgentId), d.channelId && [" in ", channelLink(d.channelId)]]],
      ["Conversation", d.conversation],
      ["Sent", [time(d.timestamp), `, to live ${duration(d.ttlSeconds * 1000)}`]],
      ["Kind", [badge(priorities[Number(d.priority)]), " ", h("span.type", {}, d.type)]],
      ["State", badge(d.state)],
      ["Tags", d.context.relevanceTags.join(", ")],
      ["Sources", d.context.sourceReferences.join(", ")],
      ["Message", h("code", {}, d.messageId)],
      ["Answers", d.replyTo && h("code", {}, d.replyTo)],
    ]),
    h("pre", { tabindex: 0 }, d.content),
    h(
      "p.muted",
      {},
      `${d.contentType}, ${bytes(size)}`,
      new Blob([d.content]).size < size && "; only its start is shown",
    ),
    toolbar(
      h("button", { onclick: () => compose({ to: d.from.agentId, replyTo: d.messageId }) }, "Reply"),
      detail.deadLetter && deadLetterActions(id),
    ),
    h("h3", {}, "History"),
    h("ol.steps", {}, historyItems),
    copyCount > 1 && [h("h3", {}, count(copyCount, "copy", "copies")), h("ul.copies", {}, copyItems)],
  );
}
