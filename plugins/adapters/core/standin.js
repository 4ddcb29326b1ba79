// A stand-in for a model, so that a new plugin answers with no key and no network.

/** The base of an OpenAI-compatible API that the adapter answers by itself. It repeats the prompt's last message. */
export const STAND_IN_URL = "https://stand-in.invalid/v1";

const originalFetch = globalThis.fetch;
globalThis.fetch = async (input, init) =>
  String(input) === `${STAND_IN_URL}/chat/completions` ? standIn(String(init?.body)) : originalFetch(input, init);

/** An adapter replaces `answer` if its framework needs the model's answers in a particular format. */
export const standInStyle = { answer: (/** @type {string} */ said) => `No model is connected yet. You said: ${said}` };

/**
 * Answers the body of a chat completion request.
 * @param {string} body
 */
function standIn(body) {
  const { model, messages, stream } = JSON.parse(body);
  const { content } = messages.at(-1);
  const said = Array.isArray(content) ? content.map((part) => part.text).join("") : content;
  const message = { role: "assistant", content: standInStyle.answer(said) };
  const completion = JSON.stringify({
    id: `chatcmpl-${crypto.randomUUID()}`,
    object: stream ? "chat.completion.chunk" : "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model,
    choices: [{ index: 0, [stream ? "delta" : "message"]: message, finish_reason: "stop" }],
    usage: { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 },
  });
  if (!stream) return new Response(completion, { headers: { "content-type": "application/json" } });
  return new Response(`data: ${completion}\n\ndata: [DONE]\n\n`, { headers: { "content-type": "text/event-stream" } });
}
