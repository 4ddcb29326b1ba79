// The graph that both sides run: model, tool, model. The model's client is the
// real one, and its fetch answers at once, so that only the framework is timed.
import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";

const STEPS = 3;

/**
 * @param {unknown} _
 * @param {RequestInit} [init]
 */
async function model(_, init) {
  const last = JSON.parse(String(init?.body)).messages.at(-1);
  const call = { id: "call_1", type: "function", function: { name: "add", arguments: '{"a":40,"b":2}' } };
  const message = last.role === "tool" ? { content: last.content } : { content: null, tool_calls: [call] };
  return Response.json({
    id: crypto.randomUUID(),
    choices: [{ index: 0, message: { role: "assistant", ...message } }],
  });
}

const tools = [
  tool(({ a, b }) => String(a + b), {
    name: "add",
    description: "Adds",
    schema: z.object({ a: z.number(), b: z.number() }),
  }),
];
const chat = new ChatOpenAI({ model: "mock", apiKey: "none", configuration: { fetch: model } }).bindTools(tools);

const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: [await chat.invoke(messages)] }))
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile();

/**
 * Runs the graph, and returns the milliseconds that a step took.
 * @param {number} runs
 */
export async function timeSteps(runs) {
  const start = performance.now();
  for (let i = 0; i < runs; i++) {
    const { messages } = await graph.invoke({ messages: ["What is 40 + 2?"] });
    if (messages.at(-1)?.text !== "42") throw new Error(`the graph answered ${messages.at(-1)?.text}`);
  }
  if (runs === 0) return 0;
  return (performance.now() - start) / runs / STEPS;
}
