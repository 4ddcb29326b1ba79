// The dialog from which the operator sends.
import { request } from "./api.js";
import { h } from "./dom.js";
import { count, priorities } from "./format.js";
import { toast } from "./parts.js";
import { reload } from "./route.js";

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
  /** @type {import("./views/agents.js").Agent[]} */
  const members = (await request("GET", "../v1/agents")).agents.filter((/** @type {{ channels: string[] }} */ agent) =>
    agent.channels.includes(to),
  );
  if (members.every((agent) => agent.agentId === "operator")) throw new Error(`No agent is in the channel "${to}".`);
  // Only a member may write, but nobody reads the operator's mail.
  const visiting = !members.some((agent) => agent.agentId === "operator");
  const body = { channelId: to };
  if (visiting) await request("POST", "../v1/ops/join_channel", { body });
  return request("POST", "../v1/ops/send_channel", { body: { ...body, ...draft } }).finally(
    () => visiting && request("POST", "../v1/ops/leave_channel", { body }),
  );
}

/** @param {{ to?: string, replyTo?: string }} [given] */
export function compose({ to = "", replyTo = "" } = {}) {
  const problem = h("p.problem", { role: "alert" });
  const known = h("datalist", { id: "recipients" });
  const once = crypto.getRandomValues(new Uint32Array(4)).join("-"); // so that a second press sends nothing
  const field = (/** @type {string} */ label, /** @type {Element} */ control) => h("label", {}, label, control);

  async function onsubmit(/** @type {SubmitEvent} */ event) {
    event.preventDefault();
    try {
      const { recipientAgentIds, rejectedAgentIds } = await send(Object.fromEntries(new FormData(form)), once);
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

  const form = /** @type {HTMLFormElement} */ (
    h(
      "form",
      { onsubmit },
      h("h2", { id: "compose-title" }, replyTo ? "Reply as operator" : "Send as operator"),
      h(
        "div.pair",
        {},
        field(
          "Kind",
          h(
            "select",
            { name: "kind" },
            h("option", { value: "agent" }, "Direct"),
            h("option", { value: "channel" }, "Channel"),
          ),
        ),
        field(
          "To",
          h("input", {
            name: "to",
            value: to,
            required: true,
            list: "recipients",
            autocomplete: "off",
            autofocus: !to,
          }),
        ),
      ),
      h(
        "div.pair",
        {},
        field(
          "Priority",
          h(
            "select",
            { name: "priority" },
            priorities.map((name) => h("option", { selected: name === "advisory" }, name)),
          ),
        ),
        field("Type", h("input", { name: "type", placeholder: "discovery" })),
      ),
      field("Message", h("textarea", { name: "content", rows: 6, required: true, autofocus: Boolean(to) })),
      h("input", { type: "hidden", name: "replyTo", value: replyTo }),
      known,
      problem,
      h(
        "footer",
        {},
        h("span.muted", {}, "Ctrl+Enter sends"),
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h("button.primary", {}, "Send"),
      ),
    )
  );
  form.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
  );

  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog.card", { "aria-labelledby": "compose-title", onclose: () => dialog.remove() }, form)
  );
  document.body.append(dialog);
  dialog.showModal();
  request("GET", "../v1/agents").then(
    (/** @type {{ agents: import("./views/agents.js").Agent[] }} */ { agents }) => {
      const names = new Set(agents.flatMap((agent) => (agent.active ? [agent.agentId, ...agent.channels] : [])));
      known.append(...[...names].slice(0, 2000).map((value) => h("option", { value })));
    },
    () => {},
  ); // they are only suggestions
}
