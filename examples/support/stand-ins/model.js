// A few rules in place of a model, behind OpenAI's chat completions.

/** @param {{ role: string, content: unknown }[]} messages */
function answer(messages) {
  const last = messages.at(-1);
  if (last?.role === "tool") return { content: `Here is what I have: ${last.content}` };
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => JSON.stringify(content));
  const order = said
    .join()
    .match(/\b[A-Z]-\d+\b/g)
    ?.at(-1);
  if (!order) return { content: "Which order is this about?" };
  const name = /refund/i.test(said.at(-1) ?? "") ? "refund_order" : "find_order";
  const call = { id: crypto.randomUUID(), type: "function", function: { name, arguments: JSON.stringify({ order }) } };
  return { content: null, tool_calls: [call] };
}

/**
 * @param {string} route
 * @param {string} body
 */
export function model(route, body) {
  if (route !== "POST /v1/chat/completions") return { status: 404, body: { error: { message: "no such route" } } };
  const message = { role: "assistant", ...answer(JSON.parse(body).messages) };
  const choice = { index: 0, message, finish_reason: message.tool_calls ? "tool_calls" : "stop" };
  return { body: { id: crypto.randomUUID(), object: "chat.completion", model: "stand-in", choices: [choice] } };
}
