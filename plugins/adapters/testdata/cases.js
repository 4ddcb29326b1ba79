// Plugins as users write them, one for each value of config.case.
import { ChatAnthropic } from "@langchain/anthropic";
import { AIMessage, HumanMessage, RemoveMessage } from "@langchain/core/messages";
import { StringOutputParser } from "@langchain/core/output_parsers";
import { ChatPromptTemplate } from "@langchain/core/prompts";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  InMemoryStore,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  MessagesDeltaValue,
  REMOVE_ALL_MESSAGES,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { agent } from "macp-host";
import * as langchain from "macp-host/langchain";
import { busTools, current, serve, takeSeat } from "macp-host/langgraph";
import { z } from "zod";

const { url, api, stream = false, options } = agent.config;
const claude =
  process.env.ANTHROPIC_API_KEY &&
  new ChatAnthropic({ model: "small", apiKey: process.env.ANTHROPIC_API_KEY, anthropicApiUrl: url, streaming: stream });
const openAI = (model = "small") => new ChatOpenAI({ model, configuration: { baseURL: url } });

const line = (state, ...nodes) =>
  new StateGraph(state).addSequence(nodes.map((node, i) => [`n${i}`, node])).addEdge(START, "n0");
const say = (content) => ({ messages: [{ role: "assistant", content }] });
const transcript = ({ messages }) => say(messages.map(({ text }) => text.slice(0, 12)).join("|"));
const approve = ({ messages }) =>
  messages.at(-1).text.startsWith("pay") ? say(`paid: ${JSON.stringify(interrupt("Pay?"))}`) : transcript({ messages });
const ticketOf = ({ content }) => content.split(" ").at(-1);
const count = () => {
  const { c } = current();
  c.set("runs", (c.get("runs") ?? 0) + 1);
  return say(`run ${c.get("runs")}`);
};
const tally = Annotation.Root({
  n: Annotation(),
  seen: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
});
const prompt = (...messages) => ChatPromptTemplate.fromMessages(messages).pipe(openAI()).pipe(new StringOutputParser());

const cases = {
  anthropic: () => serve(createAgent({ model: claude, tools: busTools() })),
  approval: () => serve(line(MessagesAnnotation, approve).compile(), options),
  renamed: () => serve(new StateGraph(MessagesAnnotation).addNode("other", approve).addEdge(START, "other").compile()),
  byTicket: () => serve(line(MessagesAnnotation, approve).compile(), { conversation: ticketOf }),
  modelByTicket: () => langchain.serve(openAI(), { conversation: ticketOf }),
  steeredByBob: () => langchain.serve(openAI(), { steering: ({ from }) => from.agentId === "bob" }),
  threadId: () => serve(line(MessagesAnnotation, (_, config) => say(config.configurable.thread_id)).compile()),
  summarizes() {
    const summarize = ({ messages }) =>
      messages.at(-1).text === "sum up"
        ? { messages: [new RemoveMessage({ id: REMOVE_ALL_MESSAGES }), new HumanMessage("summary")] }
        : {};
    serve(line(MessagesAnnotation, summarize, transcript).compile());
  },
  keepsValues() {
    const values = [Uint8Array.of(0, 255), new Map([["at", new Date(5)]]), { $macp: "bytes", value: "AA==" }];
    function describe({ messages }) {
      const [bytes, map, lookalike] = messages[0].additional_kwargs.values;
      return say(JSON.stringify([bytes.toHex(), map.get("at").getTime(), lookalike]));
    }
    serve(line(MessagesAnnotation, describe).compile(), {
      input: ({ content }) => ({ messages: [new HumanMessage({ content, additional_kwargs: { values } })] }),
    });
  },
  async store() {
    const embed = (text) => ["tea", "rum"].map((word) => Number(text.includes(word)));
    const embeddings = { embedQuery: async (text) => embed(text), embedDocuments: async (texts) => texts.map(embed) };
    const store = new InMemoryStore({ index: { dims: 2, embeddings, fields: ["text"] } });
    async function use({ messages }, config) {
      const [method, ...args] = JSON.parse(messages.at(-1).text);
      if (method !== "count") return say(JSON.stringify((await config.store[method](...args)) ?? null));
      const n = ((await store.get(["counts"], "n"))?.value.n ?? 0) + 1;
      await new Promise((resolve) => setTimeout(resolve, 20));
      await store.put(["counts"], "n", { n });
      return say(String(n));
    }
    serve(line(MessagesAnnotation, use).compile({ store }));
    await store.put(["notes"], "seed", { text: "tea and rum" });
  },
  overwritesStore() {
    async function overwrite({ messages }, { store }) {
      await store.put(["stats"], "last", { text: messages.at(-1).text });
      return { messages: [await openAI().invoke(messages)] };
    }
    serve(line(MessagesAnnotation, overwrite).compile());
  },
  noToolNode: () =>
    serve(
      line(MessagesAnnotation, async ({ messages }) => ({ messages: [await openAI().invoke(messages)] })).compile(),
    ),
  approvalByBob: () => serve(line(MessagesAnnotation, approve).compile(), { ask: () => "bob" }),
  approvalInSubgraph: () =>
    serve(
      line(
        MessagesAnnotation,
        count,
        line(MessagesAnnotation, ({ messages }) => say(`${messages.at(-1).text}: ${interrupt("Sure?")}`)).compile(),
      ).compile(),
    ),
  approvalOfTool: () =>
    serve(
      createAgent({
        model: openAI(),
        tools: busTools(["set_memory"]),
        middleware: [humanInTheLoopMiddleware({ interruptOn: { set_memory: true } })],
      }),
    ),
  tools() {
    const schema = z.object({ order: z.string() });
    const act = async (name) => (await fetch(`${api}/${name}`, { method: "POST" })).text();
    async function wipe({ order }) {
      await new Promise((resolve) => setTimeout(resolve)); // so the other tool's request is open at the question
      return interrupt(`wipe ${order}?`) === "yes" ? act("wipe") : "declined";
    }
    const tools = [tool(() => act("pay"), { name: "pay", schema }), tool(wipe, { name: "wipe", schema })];
    const graph = line(MessagesAnnotation, async ({ messages }) => ({ messages: [await openAI().invoke(messages)] }));
    graph.addNode("tools", new ToolNode(tools)).addConditionalEdges("n0", toolsCondition).addEdge("tools", "n0");
    serve(graph.compile());
  },
  // The tools ask in one order the first time that an instance runs them, and in the other order after that.
  twoApprovals() {
    let calls = 0;
    const asking = (name, delay) =>
      tool(
        async () => {
          await new Promise((resolve) => setTimeout(resolve, delay()));
          return `${name} got ${interrupt(`${name}?`)}`;
        },
        { name, schema: z.object({}) },
      );
    const plan = () => ({
      messages: [
        new AIMessage({ content: "", tool_calls: ["wipe", "mail"].map((name) => ({ id: name, name, args: {} })) }),
      ],
    });
    const tools = new ToolNode([asking("wipe", () => 100), asking("mail", () => (calls++ ? 300 : 0))]);
    serve(line(MessagesAnnotation, plan, tools).compile(), {
      output: ({ messages }) =>
        messages
          .slice(-2)
          .map(({ content }) => content)
          .join(", "),
    });
  },
  asksAndShortens() {
    function shorten({ messages }) {
      const { text } = messages.at(-1);
      if (text === "list") return transcript({ messages });
      if (text === "ask") interrupt("Sure?");
      const oldest = messages
        .slice(0, -1)
        .slice(0, 2)
        .map(({ id }) => new RemoveMessage({ id }));
      return { messages: [...oldest, new AIMessage("done")] };
    }
    serve(line(MessagesAnnotation, shorten).compile());
  },
  twoFields() {
    const state = Annotation.Root({ a: Annotation(), b: Annotation(), c: Annotation() });
    const fill = ({ a }) => (a === "ask" ? { a: interrupt("What?") } : {});
    serve(line(state, fill).compile({ checkpointer: new MemorySaver() }));
  },
  typedAnswer() {
    const responseSchema = z.object({ amount: z.number(), currency: z.string().default("€") });
    const ask = () => say(Object.values(interrupt({ how: "much" }, { responseSchema })).join(" "));
    serve(line(MessagesAnnotation, ask).compile());
  },
  asksAgain() {
    const more = ({ messages }) => say(`${messages.at(-1).text}, ${interrupt("More?")}, ${interrupt("Sure?")}`);
    serve(line(MessagesAnnotation, approve, more).compile());
  },
  reworded: () => serve(line(MessagesAnnotation, () => say(`paid: ${interrupt("Pay double?")}`)).compile()),
  delta: () => serve(line(new StateSchema({ messages: MessagesDeltaValue }), approve).compile()),
  twoQuestions() {
    const graph = new StateGraph(tally);
    for (const name of ["a", "b"]) {
      graph.addNode(name, () => ({ seen: [`${name}=${interrupt(name)}`] })).addEdge(START, name);
    }
    serve(graph.compile(), { input: () => ({ n: 0 }), output: ({ seen }) => seen.sort().join() });
  },
  stateless: () => serve(line(tally, ({ n }) => ({ seen: [n] })).compile()),
  stateful: () =>
    serve(line(tally, ({ n }) => ({ seen: [n] })).compile({ checkpointer: new MemorySaver() }), {
      output: ({ seen }) => seen.length,
    }),
  throws: () =>
    serve(
      line(MessagesAnnotation, ({ absent }) => {
        return absent.field; // the line that throws
      }).compile(),
    ),
  throwsAfterAFailure: () =>
    serve(
      line(MessagesAnnotation, () =>
        openAI()
          .invoke("go")
          .catch(() => Promise.reject(new Error("my own fault"))),
      ).compile(),
    ),
  plainMessages() {
    const state = Annotation.Root({
      messages: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }),
    });
    serve(
      line(state, ({ messages }) =>
        messages.at(-1).content === "hush" ? {} : say(`turn ${messages.length}`),
      ).compile(),
    );
  },
  idle() {},
  uncompiled: () => serve(line(MessagesAnnotation, approve)),
  ungranted: () => busTools(["dispatch_task"]),
  model: () => langchain.serve(openAI(), options),
  fallback: () => langchain.serve(openAI().withFallbacks([openAI("spare")])),
  chain: () => langchain.serve(prompt(["system", "Translate."], ["placeholder", "{history}"], ["human", "{text}"])),
  chainOfTwo: () => langchain.serve(prompt(["human", "Put {text} in {language}"])),
  seatedAgent: () => takeSeat(createAgent({ model: openAI(), tools: busTools() })),
  seatedGraph() {
    const state = Annotation.Root({
      price: Annotation(),
      proposal: Annotation(),
      recommendation: Annotation(),
      reason: Annotation(),
    });
    function judge({ price, proposal: { option } }) {
      if (option === "pause") return interrupt("Sure?");
      if (option === "mute") return {};
      return { recommendation: "REVIEW", reason: `${option} from ${current().said.sender} at ${price}` };
    }
    takeSeat(line(state, judge).compile());
  },
  seatedChain: () => langchain.takeSeat(prompt(["human", "At {price}: {proposal}"])),
  coordinator: () =>
    langchain.takeSeat(openAI(), {
      answers: (_, run) => run.all("Evaluation").length >= 2,
      input: (_, run) => langchain.asData(run.all("Evaluation").map(({ sender }) => sender)),
      output: ({ text }, _, run) => run.commit(text, true, "the model says so"),
    }),
};
await cases[agent.config.case]();
