// The dialog in which the operator writes and sends a message.
import { request } from "./api.js";
import { h } from "./dom.js";
import { count, priorities } from "./format.js";
import { toast } from "./parts.js";
import { reload } from "./route.js";

/** @import { Agent } from "./views/agents.js" */

/**
 * @param {Record<string, any>} fields
 * @param {string} idempotencyKey
 */
async function send({ kind, to, priority, type, content, replyTo }, idempotencyKey) {
  const draft = {
    content,
    priority,
    idempotencyKey,
    ifFull: "skip",
    ...(type && { type }),
    ...(replyTo && { replyTo }),
  };
  if (kind === "agent") return request("POST", "../v1/ops/send_direct", { body: { destinationAgentId: to, ...draft } });
  return sendToChannel(to, draft);
}

/**
 * @param {string} channelId
 * @param {object} draft
 */
async function sendToChannel(channelId, draft) {
  /** @type {{ agents: Agent[] }} */
  const { agents } = await request("GET", "../v1/agents");
  const members = agents.filter((agent) => agent.channels.includes(channelId));
  if (members.every((agent) => agent.agentId === "operator")) {
    throw new Error(`No agent is in the channel "${channelId}".`);
  }
  // Only a member may write, but nobody reads the operator's mail. So the operator joins just for this message.
  const mustJoin = !members.some((agent) => agent.agentId === "operator");
  if (mustJoin) await request("POST", "../v1/ops/join_channel", { body: { channelId } });
  try {
    return await request("POST", "../v1/ops/send_channel", { body: { channelId, ...draft } });
  } finally {
    if (mustJoin) await request("POST", "../v1/ops/leave_channel", { body: { channelId } });
  }
}

/**
 * Fills a datalist with the active agents and their channels.
 * @param {Element} list
 */
async function suggestRecipients(list) {
  /** @type {{ agents: Agent[] }} */
  const { agents } = await request("GET", "../v1/agents");
  const names = new Set(agents.flatMap((agent) => (agent.active ? [agent.agentId, ...agent.channels] : [])));
  list.append(...[...names].slice(0, 2000).map((value) => h("option", { value })));
}

/**
 * @param {string} to
 * @param {string} replyTo
 */
function messageFields(to, replyTo) {
  const field = (/** @type {string} */ label, /** @type {Element} */ control) => h("label", {}, label, control);
  const kinds = [h("option", { value: "agent" }, "Direct"), h("option", { value: "channel" }, "Channel")];
  const recipient = h("input", {
    name: "to",
    value: to,
    required: true,
    list: "recipients",
    autocomplete: "off",
    autofocus: !to,
  });
  const levels = priorities.map((name) => h("option", { selected: name === "advisory" }, name));
  return [
    h("div.pair", {}, field("Kind", h("select", { name: "kind" }, kinds)), field("To", recipient)),
    h(
      "div.pair",
      {},
      field("Priority", h("select", { name: "priority" }, levels)),
      field("Type", h("input", { name: "type", placeholder: "discovery" })),
    ),
    field("Message", h("textarea", { name: "content", rows: 6, required: true, autofocus: Boolean(to) })),
    h("input", { type: "hidden", name: "replyTo", value: replyTo }),
  ];
}

/**
 * Opens the dialog.
 * @param {{ to?: string, replyTo?: string }} [given]
 */
export function compose({ to = "", replyTo = "" } = {}) {
  const problem = h("p.problem", { role: "alert" });
  const suggestions = h("datalist", { id: "recipients" });
  // With one key for the dialog, a second press of Send sends nothing.
  const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");

  async function onsubmit(/** @type {SubmitEvent} */ event) {
    event.preventDefault();
    try {
      const fields = Object.fromEntries(new FormData(form));
      const { recipientAgentIds, rejectedAgentIds } = await send(fields, idempotencyKey);
      const full =
        rejectedAgentIds.length > 0
          ? `; the queues of ${count(rejectedAgentIds.length, "more", "more")} were full`
          : "";
      toast(`Sent to ${count(recipientAgentIds.length, "agent")}${full}.`);
      dialog.close();
      reload();
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
    }
  }

  const title = h("h2", { id: "compose-title" }, replyTo ? "Reply as operator" : "Send as operator");
  const footer = h(
    "footer",
    {},
    h("span.muted", {}, "Ctrl+Enter sends"),
    h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
    h("button.primary", {}, "Send"),
  );
  const form = /** @type {HTMLFormElement} */ (
    h("form", { onsubmit }, title, messageFields(to, replyTo), suggestions, problem, footer)
  );
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });

  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog.card", { "aria-labelledby": "compose-title", onclose: () => dialog.remove() }, form)
  );
  document.body.append(dialog);
  dialog.showModal();
  suggestRecipients(suggestions).catch(() => {}); // the dialog works without suggestions
}
