// Two agents with a handoff, on the Responses API. The first has tools that need approval.
import { Agent, OpenAIProvider, tool } from "@openai/agents";
import { agent } from "macp-host";
import { serve } from "macp-host/openai-agents";
import { z } from "zod";

const { url, api, stream, approver } = agent.config;
const model = await new OpenAIProvider({ baseURL: url, apiKey: "none" }).getModel("small");
const billing = new Agent({ name: "billing", model, instructions: "You handle invoices." });
const tools = ["pay", "wipe", "mail"].map((name) =>
  tool({
    name,
    description: name,
    parameters: z.object({ order: z.string() }),
    needsApproval: name !== "pay",
    execute: async () => (await fetch(`${api}/${name}`, { method: "POST" })).text(),
  }),
);

serve(new Agent({ name: "triage", model, instructions: "You greet people.", tools, handoffs: [billing] }), {
  stream,
  maxTurns: 20,
  ask: approver && (() => approver),
});
