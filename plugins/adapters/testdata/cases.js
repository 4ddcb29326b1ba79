// Plugins as users write them, one for each value of config.case.
import { ChatAnthropic } from "@langchain/anthropic";
import { StringOutputParser } from "@langchain/core/output_parsers";
import { ChatPromptTemplate } from "@langchain/core/prompts";
import {
  Annotation,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  MessagesDeltaValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, humanInTheLoopMiddleware } from "langchain";
import { agent } from "macp-host";
import * as langchain from "macp-host/langchain";
import { busTools, current, serve, takeSeat } from "macp-host/langgraph";

const { url, stream = false, options } = agent.config;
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
  insists() {
    const again = (left) =>
      openAI()
        .invoke("go")
        .catch(() => left && again(left - 1));
    serve(line(MessagesAnnotation, () => again(30).then(() => say("It was never stopped."))).compile());
  },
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
cases[agent.config.case]();
