import { agent as plugin } from "macp-host";
import { serve } from "macp-host/kaiban";
import { Agent, Task, Team } from "kaibanjs";
import * as shop from "./shop.js";

const { url, stream } = plugin.config;
// A Kaiban agent calls one tool at a time, so this tool makes both requests.
const invoke = async (input) => (await Promise.all([shop.tools.lookup(input), shop.tools.pay(input)])).join();
const agent = new Agent({
  name: "Clerk",
  role: "Clerk",
  goal: "Refund orders",
  background: "Careful",
  tools: [{ name: "refund", description: "Refunds the order", schema: shop.schema, invoke }],
  llmConfig: { provider: "openai", model: "small", apiKey: "none", apiBaseUrl: url, streaming: stream },
});
const tasks = [new Task({ agent, description: "{instructions} {message}", expectedOutput: "A receipt" })];

serve(new Team({ name: "refunds", agents: [agent], tasks, logLevel: "error" }), {
  input: ({ content }) => ({ message: content, instructions: shop.instructions() }),
});
