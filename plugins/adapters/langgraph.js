// Puts a LangGraph graph on the bus. An interrupt() sends a question, and the reply resumes the graph.
//
//   import { serve } from "macp-host/langgraph";
//   serve(graph);
//
// takeSeat(graph) has it take part in runs.

import { Command } from "@langchain/langgraph";
import { HOST_AGENT_ID, Permanent } from "macp-host";
import { Exchange } from "./core/exchange.js";
import { BoundedStore, withSteering } from "./core/history.js";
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
 * One run of the graph, from the message that starts it to its answer.
 * These fields are stored in plugin state, so their names must not change.
 * @typedef {object} Run
 * @property {Delivery} origin the message that started the run
 * @property {string} awaited the id of the latest message from the sender of `origin`, who awaits a reply to it
 * @property {string} key the key of the run's conversation
 * @property {(string | undefined)[]} known the ids of the messages that the conversation had before the run
 * @property {string[]} steering the urgent mail that a model has seen during the run
 * @typedef {Run & { thread: unknown, interruptId: string, asked: string, inJSON: boolean }} PausedRun
 */

/** Paused runs, by the id of their question. */
const questions = new BoundedStore("questions");

/**
 * Has the graph answer the plugin's messages.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {Options<any, Result> & { ask?: (question: unknown, origin: Delivery) => string, config?: Record<string, any>
 *   }} [options]
 *   `ask` names the agent that answers an interrupt(), by default the sender. `config` is added to that of each run.
 */
export function serve(graph, options = {}) {
  const { pregel, hasMessages, inputFor } = inspect(graph, "serve");
  const {
    input = (message) => inputFor(questionIn(message)),
    output = answerIn,
    ask = (_, origin) => origin.from.agentId,
    config = {},
  } = options;
  // A graph with neither messages nor a checkpointer was written to start afresh each time, so it gets no history.
  const keepsHistory = hasMessages || graph.checkpointer;
  const { answers, conversation, historyBytes, steers, load, save } = settingsOf(
    keepsHistory ? options : { ...options, historyBytes: 0 },
  );

  onEachMessage(async (c, message) => {
    const paused = runResumedBy(c, message);
    if (paused) return resume(c, message, paused);

    const key = conversation(message);
    const thread = await Thread.open(key, load(c, key));
    if (answers(message)) {
      const known = thread.messages.map(({ id }) => id);
      const run = { origin: message, awaited: message.messageId, key, known, steering: [] };
      return advance(c, message, run, thread, await input(message));
    }
    if (hasMessages) {
      const messages = [...thread.messages, dialect.fromUser(quote(message))];
      save(c, key, await thread.serializeEnded({ messages }, historyBytes));
    }
  });

  /**
   * Continues a paused run with the reply to its question.
   * @param {Context} c
   * @param {Delivery} reply
   * @param {PausedRun} paused
   */
  async function resume(c, reply, paused) {
    questions.set(c, reply.replyTo ?? "", undefined);
    const inJSON = paused.inJSON || reply.contentType === "application/json";
    const answer = inJSON ? parseOr(reply.content, reply.content) : reply.content;
    const thread = await Thread.open(paused.key, paused.thread);
    return advance(c, reply, paused, thread, new Command({ resume: { [paused.interruptId]: answer } }));
  }

  /**
   * Runs the graph until it asks a question or ends, and sends the question or the answer.
   * @param {Context} c
   * @param {Delivery} message
   * @param {Run} run
   * @param {Thread} thread
   * @param {unknown} start
   */
  async function advance(c, message, run, thread, start) {
    // A reply to a question resumes its own run, and must not be taken as steering for this one.
    const steersThisRun = steers && ((/** @type {Delivery} */ urgent) => !runResumedBy(c, urgent) && steers(urgent));
    const exchange = new Exchange(c, { message }, steersThisRun);
    exchange.restoreSteering(run.steering);
    graph.checkpointer = thread.saver;
    const configurable = { ...config.configurable, ...thread.config.configurable };
    const result = await exchange.run(() =>
      graph.invoke(start, { ...config, configurable, durability: "exit", signal: exchange.signal }),
    );
    const { values, tasks } = await pregel.getState(thread.config);
    const { origin, key, known } = run;
    const awaited = message.from.agentId === origin.from.agentId ? message.messageId : run.awaited;
    const updated = { origin, awaited, key, known, steering: exchange.steering };
    if (tasks.length > 0) return pause(c, message, updated, thread, result);

    const answer = await output(result, origin);
    const to = origin.from.agentId;
    if (!isNothing(answer) && to !== HOST_AGENT_ID) {
      const [content, format] = contentOf(answer);
      c.send(to, content, { ...format, replyTo: awaited });
    }
    if (historyBytes) await saveConversation(c, message, updated, thread, values);
  }

  /**
   * Sends the graph's question, and stores the run until the reply comes.
   * @param {Context} c
   * @param {Delivery} message
   * @param {Run} run
   * @param {Thread} thread
   * @param {any} result
   */
  async function pause(c, message, run, thread, result) {
    // Only the first question is sent. A resumed run asks its other questions again.
    const [question] = result?.__interrupt__ ?? [];
    if (!question) {
      throw new Permanent("the graph stopped at a breakpoint, which nobody can resume; use interrupt() instead");
    }
    const asked = ask(question.value, run.origin);
    if (asked === HOST_AGENT_ID) {
      throw new Permanent('the graph has a question, and the message came from the host; give serve an "ask" option');
    }

    // If the agent that is asked awaits a reply, the question is that reply.
    let replyTo;
    if (asked === run.origin.from.agentId) replyTo = run.awaited;
    else if (asked === message.from.agentId) replyTo = message.messageId;

    const [content, format] = contentOf(isNothing(question.value) ? null : question.value);
    const id = c.send(asked, content, { ...format, type: "question", replyTo });
    questions.set(c, id, {
      ...run,
      asked,
      inJSON: Boolean(format.contentType),
      interruptId: question.id,
      thread: await thread.serializePaused(),
    });
  }

  /**
   * Stores the state of a run that has ended, for the conversation's next run.
   * @param {Context} c
   * @param {Delivery} message
   * @param {Run} run
   * @param {Thread} thread
   * @param {Record<string, any>} values the graph's final state
   */
  async function saveConversation(c, message, { origin, key, known, steering }, thread, values) {
    if (Array.isArray(values.messages)) {
      // The conversation may have gone on while this run was paused. Then the run's new messages go after the others.
      const stored = message === origin ? [] : (await Thread.open(key, load(c, key))).messages;
      const isNew = (/** @type {{ id?: string }} */ { id }) => !known.includes(id);
      const messages = stored.some(isNew) ? [...stored, ...values.messages.filter(isNew)] : values.messages;
      values.messages = withSteering(messages, dialect, steering);
    }
    save(c, key, await thread.serializeEnded(values, historyBytes));
  }
}

/**
 * Has the graph answer in the runs in which the plugin takes part. It starts from an empty state each time.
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
        const configurable = { ...config.configurable, ...thread.config.configurable };
        return graph.invoke(input, { ...config, configurable, durability: "exit", signal });
      },
      output: answerIn,
    },
    options,
  );
}

/**
 * Checks that a graph is compiled, and finds out what input it takes.
 * @param {any} graph
 * @param {string} caller the function to name in the error
 */
function inspect(graph, caller) {
  const pregel = "graph" in Object(graph) ? graph.graph : graph;
  if (!pregel?.channels || !pregel.invoke) {
    throw new TypeError(`${caller} takes a compiled graph; call compile() first`);
  }
  const hasMessages = "messages" in pregel.channels;
  /** @param {Question} question */
  const inputFor = ({ text, fields }) =>
    hasMessages ? { messages: [dialect.fromUser(text)] } : fields('the graph has no "messages" in its state');
  return { pregel, hasMessages, inputFor };
}

/**
 * Returns the paused run whose question a message answers, if the message is from the agent that was asked.
 * @param {Context} c
 * @param {Delivery} message
 * @returns {PausedRun | undefined}
 */
function runResumedBy(c, { replyTo, from }) {
  const run = replyTo && questions.get(c, replyTo);
  return run && run.asked === from.agentId ? run : undefined;
}
