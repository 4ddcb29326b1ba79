import { Agent, OpenAIProvider, tool } from "@openai/agents";
import { agent } from "macp-host";
import { serve } from "macp-host/openai-agents";
import * as shop from "./shop.js";

const { url, stream } = agent.config;
const model = await new OpenAIProvider({ baseURL: url, apiKey: "none" }).getModel("small");
const tools = Object.entries(shop.tools).map(([name, execute]) =>
  tool({ name, description: name, parameters: shop.schema, strict: false, execute }),
);

serve(new Agent({ name: "refunds", model, tools, instructions: shop.instructions }), { stream });
