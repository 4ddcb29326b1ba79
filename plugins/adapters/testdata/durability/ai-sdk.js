import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, tool, ToolLoopAgent } from "ai";
import { agent } from "macp-host";
import { serve } from "macp-host/ai-sdk";
import * as shop from "./shop.js";

const { url, stream } = agent.config;
const model = createOpenAICompatible({ name: "api", baseURL: url })("small");
const tools = Object.fromEntries(
  Object.entries(shop.tools).map(([name, execute]) => [name, tool({ inputSchema: jsonSchema(shop.schema), execute })]),
);
let settings;
// Only a new instance makes this request, and a replay always has a new instance.
async function prepareCall(call) {
  settings ??= await fetch(agent.config.shop, { method: "OPTIONS" });
  return { ...call, instructions: shop.instructions() };
}

serve(new ToolLoopAgent({ model, tools, prepareCall }), { stream });
