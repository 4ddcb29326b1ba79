// Two agents with a handoff, on the Responses API.
import { Agent, OpenAIProvider } from "@openai/agents";
import { agent } from "macp-host";
import { serve } from "macp-host/openai-agents";

const model = await new OpenAIProvider({ baseURL: agent.config.url, apiKey: "none" }).getModel("small");
const billing = new Agent({ name: "billing", model, instructions: "You handle invoices." });

serve(new Agent({ name: "triage", model, instructions: "You greet people.", handoffs: [billing] }));
