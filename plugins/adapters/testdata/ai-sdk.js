// An agent that is shown a picture, and has a tool that it leaves to its caller and tools that need approval.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, tool, ToolLoopAgent } from "ai";
import { agent } from "macp-host";
import { serve } from "macp-host/ai-sdk";

const { url, api, stream, approver } = agent.config;
const model = createOpenAICompatible({ name: "api", baseURL: url })("small");
const inputSchema = jsonSchema({ type: "object" });
const acting = (name, needsApproval) =>
  tool({ inputSchema, needsApproval, execute: async () => (await fetch(`${api}/${name}`, { method: "POST" })).text() });
const tools = {
  set_memory: tool({ inputSchema }),
  pay: acting("pay"),
  wipe: acting("wipe", true),
  mail: acting("mail", true),
};
const file = { type: "file", mediaType: "image/png", data: Uint8Array.of(137, 80, 78, 71, 13, 10, 26, 10) };

serve(new ToolLoopAgent({ model, tools }), {
  stream,
  ask: approver && (() => approver),
  input: ({ content }) => (content === "picture" ? [{ role: "user", content: [file] }] : content),
});
