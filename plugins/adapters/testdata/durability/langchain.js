import { BaseLanguageModel } from "@langchain/core/language_models/base";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, dynamicSystemPromptMiddleware, tool } from "langchain";
import { agent } from "macp-host";
import { serve } from "macp-host/langchain";
import * as shop from "./shop.js";

// LangChain would try to download a tokenizer after each streamed answer.
BaseLanguageModel.prototype.getNumTokens = async () => 0;

const { url, stream } = agent.config;

serve(
  createAgent({
    model: new ChatOpenAI({ model: "small", apiKey: "none", streaming: stream, configuration: { baseURL: url } }),
    tools: Object.entries(shop.tools).map(([name, run]) => tool(run, { name, schema: shop.schema })),
    middleware: [dynamicSystemPromptMiddleware(shop.instructions)],
  }),
);
