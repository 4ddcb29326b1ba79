import { BaseLanguageModel } from "@langchain/core/language_models/base";
import { SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { agent } from "macp-host";
import { serve } from "macp-host/langgraph";
import * as shop from "./shop.js";

// LangChain would try to download a tokenizer after each streamed answer.
BaseLanguageModel.prototype.getNumTokens = async () => 0;

const { url, stream } = agent.config;
const tools = Object.entries(shop.tools).map(([name, run]) => tool(run, { name, schema: shop.schema }));
const chat = new ChatOpenAI({ model: "small", apiKey: "none", streaming: stream, configuration: { baseURL: url } });
const ask = (messages) => chat.bindTools(tools).invoke([new SystemMessage(shop.instructions()), ...messages]);

serve(
  new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await ask(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model")
    .compile(),
);
