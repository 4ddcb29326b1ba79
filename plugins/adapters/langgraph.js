// Puts a LangGraph graph on the bus. An interrupt() sends a question, and the reply resumes the graph.
//
//   import { serve } from "macp-host/langgraph";
//   serve(graph);
//
// takeSeat(graph) has it take part in runs.

import { Command } from "@langchain/langgraph";
import { agent, HOST_AGENT_ID, ops, Permanent } from "macp-host";
import { QUESTIONS } from "./core/carryover.js";
import { checkFinished, entriesOf, History } from "./core/history.js";
import { answerIn, dialect } from "./core/langchain.js";
import { parseOr, questionIn, quote } from "./core/prompt.js";
import { seat } from "./core/seat.js";
import { contentOf, Conversations, isNothing } from "./core/serve.js";
import { backedByState } from "./core/store.js";
import { deserialize, serialize, Thread, valuesIn, withValues } from "./core/thread.js";

/** @import { Context, Delivery } from "macp-host" */
/** @import { Question } from "./core/prompt.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData } from "./core/prompt.js";

/**
 * One run of the graph, from the message that starts it to its answer.
 * These fields are stored, so their names must not change.
 * @typedef {object} Run
 * @property {Delivery} origin the message that started the run
 * @property {string} awaited the id of the latest message from the sender of `origin`, who awaits a reply to it
 * @property {string} key the key of the run's conversation
 * @property {(string | undefined)[]} known the ids of the messages that the conversation had before the run
 * @property {string[]} steering the urgent mail that a model has seen during the run
 * @typedef {Run & { thread: unknown, interruptId: string, asked: string, inJSON: boolean }} PausedRun
 */

/** The conversation's state has the graph's checkpoints, without the messages, which are in its history. */
const CHECKPOINTS = "macp/checkpoints";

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
  const conversations = new Conversations(keepsHistory ? options : { ...options, historyBytes: 0 }, convertOld);
  const { answers, historyBytes } = conversations;

  conversations.handle(async (c, message, key) => {
    const history = new History(c, dialect, historyBytes);
    const paused = runResumedBy(c, message);
    if (paused) return resume(c, message, paused, history);
    if (!answers(message)) return hasMessages ? history.append([dialect.fromText("user", quote(message))]) : undefined;

    const messages = hasMessages ? history.read() : [];
    const tuples = await deserialize(historyBytes ? c.conversationGet(CHECKPOINTS) : undefined);
    const thread = await Thread.open(key, messages.length > 0 ? withValues(tuples, { messages }) : tuples);
    const run = { origin: message, awaited: message.messageId, key, known: messages.map(({ id }) => id), steering: [] };
    return advance(c, message, run, { thread, history }, await input(message));
  }, keyOfRunResumedBy);

  /**
   * Continues a paused run with the reply to its question.
   * @param {Context} c
   * @param {Delivery} reply
   * @param {PausedRun} paused
   * @param {History<any>} history
   */
  async function resume(c, reply, paused, history) {
    const thread = await Thread.open(paused.key, await deserialize(paused.thread));
    graph.checkpointer = thread.saver;
    if ((await pregel.getState(thread.config)).tasks.length === 0) {
      const error = "the run cannot resume, since the graph no longer has the node that asked the question";
      if (paused.origin.from.agentId !== reply.from.agentId) tellOfFailure(paused, error);
      throw new Permanent(error);
    }
    const key = `${QUESTIONS}/${reply.replyTo}`;
    c.conversationSet(key, undefined);
    if (c.get(key)) c.delete(key);
    for (const text of paused.steering) ops.steer({ text });
    const inJSON = paused.inJSON || reply.contentType === "application/json";
    const answer = inJSON ? parseOr(reply.content, reply.content) : reply.content;
    return advance(c, reply, paused, { thread, history }, new Command({ resume: { [paused.interruptId]: answer } }));
  }

  /**
   * Runs the graph until it asks a question or ends, and sends the question or the answer.
   * @param {Context} c
   * @param {Delivery} message
   * @param {Run} run
   * @param {{ thread: Thread, history: History<any> }} memory
   * @param {unknown} start
   */
  async function advance(c, message, run, { thread, history }, start) {
    graph.checkpointer = thread.saver;
    const configurable = { ...config.configurable, ...thread.config.configurable };
    const [result, steering] = await conversations.run(c, message, (signal) =>
      graph.invoke(start, { ...config, configurable, durability: "exit", signal }),
    );
    const { values, tasks } = await pregel.getState(thread.config);
    const { origin, key, known } = run;
    const awaited = message.from.agentId === origin.from.agentId ? message.messageId : run.awaited;
    if (tasks.length > 0) return pause(c, message, { origin, awaited, key, known, steering }, thread, result);

    const [messages, others] = splitMessages(values);
    const answer = await output(result, origin);
    if (isNothing(answer)) {
      checkFinished(messages, dialect);
    } else if (origin.from.agentId !== HOST_AGENT_ID) {
      const [content, format] = contentOf(answer);
      c.send(origin.from.agentId, content, { ...format, replyTo: awaited });
    }

    if (historyBytes) c.conversationSet(CHECKPOINTS, await serialize(await thread.latest(others)));
    if (message === origin) return history.update(messages, steering);
    // The conversation may have gone on while this run was paused, so the run's own messages go after the others.
    const added = messages.filter(({ id }, i) => (id ? !known.includes(id) : i >= known.length));
    history.append(added, steering);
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
    c.conversationSet(`${QUESTIONS}/${id}`, {
      ...run,
      asked,
      inJSON: Boolean(format.contentType),
      interruptId: question.id,
      thread: await serialize(await thread.all()),
    });
  }
}

/**
 * Tells a run's sender of a failure. The host tells only the sender of the message that has failed.
 * @param {Run} run
 * @param {string} error
 */
function tellOfFailure({ origin, awaited }, error) {
  if (origin.from.agentId === HOST_AGENT_ID) return;
  const [content, format] = contentOf({ agentId: agent.id, deliveryId: origin.deliveryId, reason: "failed", error });
  ops.sendDirect({
    destinationAgentId: origin.from.agentId,
    type: "macp.failed",
    replyTo: awaited,
    content,
    ...format,
  });
}

/**
 * Separates a graph's list of messages, if it has one, from the rest of its state.
 * @param {Record<string, unknown>} values
 * @returns {[messages: any[], others: Record<string, unknown>]}
 */
const splitMessages = (values) =>
  Array.isArray(values.messages) ? [values.messages, { ...values, messages: undefined }] : [[], values];

/**
 * An earlier release stored a conversation as its checkpoints, with the messages in them.
 * @param {unknown} stored
 */
async function convertOld(stored) {
  const tuples = await deserialize(stored);
  const [messages, others] = splitMessages(valuesIn(tuples));
  return {
    entries: entriesOf(messages, dialect),
    state: { [CHECKPOINTS]: await serialize(withValues(tuples, others)) },
  };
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
 * Checks that a graph is compiled, gives it its Store, and finds out what input it takes.
 * @param {any} graph
 * @param {string} caller the function to name in the error
 */
function inspect(graph, caller) {
  const pregel = "graph" in Object(graph) ? graph.graph : graph;
  if (!pregel?.channels || !pregel.invoke) {
    throw new TypeError(`${caller} takes a compiled graph; call compile() first`);
  }
  pregel.store = backedByState(pregel.store);
  const hasMessages = "messages" in pregel.channels;
  /** @param {Question} question */
  const inputFor = ({ text, fields }) =>
    hasMessages ? { messages: [dialect.fromText("user", text)] } : fields('the graph has no "messages" in its state');
  return { pregel, hasMessages, inputFor };
}

/**
 * Returns the paused run whose question a message answers, if the message is from the agent that was asked.
 * @param {Context} c
 * @param {Delivery} message
 * @returns {PausedRun | undefined}
 */
function runResumedBy(c, { replyTo, from }) {
  const run = replyTo && (c.conversationGet(`${QUESTIONS}/${replyTo}`) ?? c.get(`${QUESTIONS}/${replyTo}`));
  return run && run.thread && run.asked === from.agentId ? run : undefined;
}

/**
 * The reply to a question comes to the question's conversation, unless an earlier release has asked that.
 * @param {Context} c
 * @param {Delivery} message
 * @returns {string | undefined}
 */
function keyOfRunResumedBy(c, { replyTo, from }) {
  const old = replyTo && c.get(`${QUESTIONS}/${replyTo}`);
  return old && old.asked === from.agentId ? old.key : undefined;
}
