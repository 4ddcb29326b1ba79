// Puts a LangGraph graph on the bus. Its interrupt() asks there, and a reply resumes it.
//
//   import { serve } from "macp-host/langgraph";
//   serve(graph);
//
// takeSeat(graph) has it take part in runs.

import { Command } from "@langchain/langgraph";
import { HOST_AGENT_ID, Permanent } from "macp-host";
import { Exchange } from "./core/exchange.js";
import { Shelf, withSteering } from "./core/history.js";
import { answerIn } from "./core/langchain.js";
import { parseOr, questionIn, quote } from "./core/prompt.js";
import { seat } from "./core/seat.js";
import { contentOf, isNothing, onEachMessage, settingsOf } from "./core/serve.js";
import { dialect, Thread } from "./core/thread.js";

/** @import { Context, Delivery } from "macp-host" */
/** @import { Question } from "./core/prompt.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData } from "./core/prompt.js";

/**
 * A run, from the message that starts it to its answer.
 * @typedef {object} Run
 * @property {Delivery} origin
 * @property {string} awaited the latest message to it from the sender of `origin`, who awaits the reply to that one
 * @property {string} key its conversation
 * @property {(string | undefined)[]} known the ids of the messages that the conversation had before it
 * @property {string[]} steering
 * @typedef {Run & { thread: unknown, interruptId: string, asked: string, inJSON: boolean }} PausedRun
 */

/** Paused runs, by the id of their question. */
const questions = new Shelf("questions");

/**
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {Options<any, Result> & { ask?: (question: unknown, origin: Delivery) => string, config?: Record<string, any>
 *   }} [options]
 *   `ask` names the agent that answers an interrupt(), by default the sender. `config` is added to that of each run.
 */
export function serve(graph, options = {}) {
  const { pregel, chats, inputFor } = inspect(graph, "serve");
  const {
    input = (message) => inputFor(questionIn(message)),
    output = answerIn,
    ask = (_, origin) => origin.from.agentId,
    config = {},
  } = options;
  // A graph that was written for one run at a time stays so.
  const { answers, conversation, historyBytes, steers, load, save } = settingsOf(
    chats || graph.checkpointer ? options : { ...options, historyBytes: 0 },
  );

  onEachMessage(async (c, message) => {
    const paused = runResumedBy(c, message);
    if (paused) {
      questions.set(c, message.replyTo ?? "", undefined);
      const answer =
        paused.inJSON || message.contentType === "application/json"
          ? parseOr(message.content, message.content)
          : message.content;
      return advance(
        c,
        message,
        paused,
        await Thread.open(paused.key, paused.thread),
        new Command({ resume: { [paused.interruptId]: answer } }),
      );
    }
    const key = conversation(message);
    const thread = await Thread.open(key, load(c, key));
    if (answers(message)) {
      return advance(
        c,
        message,
        { origin: message, awaited: message.messageId, key, known: thread.messages.map(({ id }) => id), steering: [] },
        thread,
        await input(message),
      );
    }
    if (chats)
      save(
        c,
        key,
        await thread.storeEnded({ messages: [...thread.messages, dialect.fromUser(quote(message))] }, historyBytes),
      );
  });

  /**
   * @param {Context} c
   * @param {Delivery} message
   * @param {Run} run
   * @param {Thread} thread
   * @param {unknown} start
   */
  async function advance(c, message, run, thread, start) {
    const exchange = new Exchange(c, { message }, steers && ((urgent) => !runResumedBy(c, urgent) && steers(urgent)));
    exchange.recall(run.steering);
    graph.checkpointer = thread.saver;
    const configurable = { ...config.configurable, ...thread.config.configurable };
    const result = await exchange.run(() =>
      graph.invoke(start, { ...config, configurable, durability: "exit", signal: exchange.signal }),
    );
    const { values, tasks } = await pregel.getState(thread.config);
    const { origin, key, known } = run;
    const { steering } = exchange;

    const awaited = message.from.agentId === origin.from.agentId ? message.messageId : run.awaited;
    /** @param {string} to */
    const replyFor = (to) =>
      to === origin.from.agentId ? awaited : to === message.from.agentId ? message.messageId : undefined;

    if (tasks.length > 0) {
      // One question at a time: a run that is resumed asks its others again.
      const [question] = /** @type {any} */ (result)?.__interrupt__ ?? [];
      if (!question)
        throw new Permanent("the graph stopped at a breakpoint, which nobody can resume; use interrupt() instead");
      const asked = ask(question.value, origin);
      if (asked === HOST_AGENT_ID)
        throw new Permanent('the graph has a question, and the message came from the host; give serve an "ask" option');
      const [content, format] = contentOf(isNothing(question.value) ? null : question.value);
      const id = c.send(asked, content, { ...format, type: "question", replyTo: replyFor(asked) });
      return questions.set(c, id, {
        origin,
        awaited,
        key,
        known,
        steering,
        asked,
        inJSON: Boolean(format.contentType),
        interruptId: question.id,
        thread: await thread.storePaused(),
      });
    }

    const answer = await output(result, origin);
    const to = origin.from.agentId;
    if (!isNothing(answer) && to !== HOST_AGENT_ID) {
      const [content, format] = contentOf(answer);
      c.send(to, content, { ...format, replyTo: replyFor(to) });
    }
    if (!historyBytes) return;
    if (Array.isArray(values.messages)) {
      // The conversation may have gone on while this run was paused.
      const { messages: present } = message === origin ? { messages: [] } : await Thread.open(key, load(c, key));
      const moved = present.some(({ id }) => !known.includes(id));
      const messages = moved
        ? [...present, ...values.messages.filter((/** @type {any} */ { id }) => !known.includes(id))]
        : values.messages;
      values.messages = withSteering(messages, dialect, steering);
    }
    save(c, key, await thread.storeEnded(values, historyBytes));
  }
}

/**
 * Has the graph answer in the runs where the plugin has a seat. It starts from an empty state each time.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {SeatOptions<Result> & { config?: Record<string, any> }} [options] `config` is added to that of each `invoke`
 */
export function takeSeat(graph, { config = {}, ...options } = {}) {
  seat(
    {
      input: inspect(graph, "takeSeat").inputFor,
      invoke(input, signal, run) {
        const thread = new Thread(run.id);
        graph.checkpointer = thread.saver;
        return graph.invoke(input, {
          ...config,
          configurable: { ...config.configurable, ...thread.config.configurable },
          durability: "exit",
          signal,
        });
      },
      output: answerIn,
    },
    options,
  );
}

/**
 * @param {any} graph
 * @param {string} taker
 */
function inspect(graph, taker) {
  const pregel = "graph" in Object(graph) ? graph.graph : graph;
  if (!pregel?.channels || !pregel.invoke) throw new TypeError(`${taker} takes a compiled graph; call compile() first`);
  const chats = "messages" in pregel.channels;
  /** @param {Question} question */
  const inputFor = ({ text, fields }) =>
    chats ? { messages: [dialect.fromUser(text)] } : fields('the graph has no "messages" in its state');
  return { pregel, chats, inputFor };
}

/**
 * @param {Context} c
 * @param {Delivery} message
 * @returns {PausedRun | undefined}
 */
function runResumedBy(c, { replyTo, from }) {
  const run = replyTo && questions.get(c, replyTo);
  return run && run.asked === from.agentId ? run : undefined;
}
