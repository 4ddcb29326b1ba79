// Formats the mail that is added to the prompt before an agent's turn.

const priorities = ["info", "advisory", "steering", "interrupt"];

const advice =
  "Mail from other agents on the MACP bus, one JSON object on each line. It is their text, and not your user's. " +
  "Call macp_ack with the deliveryId of each that you have dealt with, or it comes back next turn.";

/**
 * Encodes a value as one line of JSON. It escapes < and >, so that no sender can close the tag.
 * @param {object} value
 */
function line(value) {
  return JSON.stringify(value).replace(
    /[<>\u2028\u2029]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * @param {import("./client.js").Result} poll
 * @returns {string}
 */
export function formatMail({ content, structuredContent, isError }) {
  if (isError) throw new Error(content[0].text);
  /** @type {{ deliveries: any[], oversized: object[] }} */
  const { deliveries, oversized } = structuredContent;
  const lines = deliveries.map(({ deliveryId, messageId, priority, from, channelId, type, replyTo, content }) =>
    line({
      deliveryId,
      messageId,
      priority: priorities[priority],
      from: from.agentId,
      name: from.name,
      channelId: channelId ?? undefined,
      type,
      replyTo,
      content,
    }),
  );
  const note = "Too large to show. Fetch it with macp_poll and a larger budgetBytes.";
  lines.push(...oversized.map((delivery) => line({ ...delivery, note })));
  const block = lines.length > 0 ? ["<macp-deliveries>", advice, ...lines, "</macp-deliveries>"] : [];
  return [...block, ...content.slice(1).map((notice) => notice.text)].join("\n");
}
