// The desk is a LangGraph agent with two tools. It is written for one customer: the host runs it once for each
// conversation, with that conversation's history.
import { agent } from "macp-host";
import { current, serve } from "macp-host/langgraph";
import { SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";

const { url, model, shop } = agent.config;

/**
 * Makes a request about one of the customer's orders. The customer is the conversation's name and never a tool's
 * argument, so nobody can talk the model into another customer's orders.
 * @param {string} method
 * @param {string} path
 */
async function askShop(method, path) {
  const customer = current().message?.conversation;
  if (!customer) throw new Error("the conversation must be named after the customer");
  const response = await fetch(`${shop}/customers/${encodeURIComponent(customer)}/orders/${path}`, { method });
  return /** @type {Record<string, unknown>} */ (await response.json());
}

const schema = z.object({ order: z.string().regex(/^[A-Z]-\d+$/) });

const findOrder = tool(async ({ order }) => JSON.stringify(await askShop("GET", order)), {
  name: "find_order",
  description: "Looks up one of the customer's orders, such as A-1",
  schema,
});

const refundOrder = tool(
  async ({ order }) => {
    const found = await askShop("GET", order);
    if (found.error || found.refunded) return JSON.stringify(found);
    // interrupt() returns the staff's reply, which may take days.
    const { approved } = interrupt({ refund: found });
    if (approved !== true) return "A colleague has declined the refund.";
    return JSON.stringify(await askShop("POST", `${order}/refund`));
  },
  { name: "refund_order", description: "Refunds an order, if a colleague approves", schema },
);

const tools = [findOrder, refundOrder];
const apiKey = process.env.OPENAI_API_KEY ?? "none";
const chat = new ChatOpenAI({ model, apiKey, configuration: { baseURL: url } }).bindTools(tools);
const instructions = new SystemMessage("You are a shop's support desk. Look orders up instead of guessing. Be brief.");

const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: [await chat.invoke([instructions, ...messages])] }))
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile();

serve(graph);
