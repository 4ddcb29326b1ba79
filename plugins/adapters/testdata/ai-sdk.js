// An agent that is shown a picture, and has a tool that it leaves to its caller.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, tool, ToolLoopAgent } from "ai";
import { agent } from "macp-host";
import { serve } from "macp-host/ai-sdk";

const model = createOpenAICompatible({ name: "api", baseURL: agent.config.url })("small");
const tools = { set_memory: tool({ inputSchema: jsonSchema({ type: "object" }) }) };
const file = { type: "file", mediaType: "image/png", data: Uint8Array.of(137, 80, 78, 71, 13, 10, 26, 10) };

serve(new ToolLoopAgent({ model, tools }), {
  input: ({ content }) => (content === "picture" ? [{ role: "user", content: [file] }] : content),
});
