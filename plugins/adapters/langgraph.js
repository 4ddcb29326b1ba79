// Puts a LangGraph graph on the bus. An interrupt() sends a question, and returns the answer.
//
//   import { serve } from "macp-host/langgraph";
//   serve(graph);
//
// takeSeat(graph) has it take part in runs.

import { HOST_AGENT_ID } from "macp-host";
import { checkFinished, entriesOf, History } from "./core/history.js";
import { invokeToEnd } from "./core/interrupt.js";
import { answerIn, dialect } from "./core/langchain.js";
import { Resumption, runResumedBy } from "./core/paused.js";
import { contentOf, isNothing, questionIn, quote } from "./core/prompt.js";
import { Asker } from "./core/questions.js";
import { seat } from "./core/seat.js";
import { Conversations } from "./core/serve.js";
import { backedByState } from "./core/store.js";
import { deserialize, serialize, Thread, valuesIn, withLaterValues, withValues } from "./core/thread.js";

/** @import { Context, Delivery } from "macp-host" */
/** @import { PausedRun } from "./core/paused.js" */
/** @import { Question } from "./core/prompt.js" */
/** @import { AskOption } from "./core/questions.js" */
/** @import { SeatOptions } from "./core/seat.js" */
/** @import { Options } from "./core/serve.js" */

export * from "./core/index.js";
export { busTools } from "./core/langchain.js";
export { asData } from "./core/prompt.js";

/** The conversation's state has the graph's checkpoints, without the messages, which are in its history. */
const CHECKPOINTS = "macp/checkpoints";

/**
 * Has the graph answer the plugin's messages.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result>, checkpointer?: unknown }} graph compiled, or an agent
 *   from `createAgent`
 * @param {Options<any, Result> & AskOption<unknown> & { config?: Record<string, any> }} [options] `config` is added to
 *   that of each run
 */
export function serve(graph, options = {}) {
  const { pregel, hasMessages, inputFor } = inspect(graph, "serve");
  const { input = (message) => inputFor(questionIn(message)), output = answerIn, ask, config = {} } = options;
  // A graph with neither messages nor a checkpointer was written to start afresh each time, so it gets no history.
  const keepsHistory = hasMessages || graph.checkpointer;
  const conversations = new Conversations(keepsHistory ? options : { ...options, historyBytes: 0 }, convertOld);
  const { answers, historyBytes } = conversations;

  // With `peek`, a turn that has waited is not run again on the state that later turns have left, after it has paid.
  const readCheckpoints = (/** @type {Context} */ c) =>
    historyBytes ? c.conversationGet(CHECKPOINTS, { peek: true }) : undefined;

  conversations.handle(handle, (c, message) => runResumedBy(c, message)?.key);

  /**
   * @param {Context} c
   * @param {Delivery} message
   * @param {string} key
   */
  async function handle(c, message, key) {
    const history = new History(c, dialect, historyBytes);
    const paused = runResumedBy(c, message);
    if (paused) return resume(c, message, paused, history);
    if (!answers(message)) return hasMessages ? history.append([dialect.fromText("user", quote(message))]) : undefined;

    const earlier = hasMessages ? history.read() : [];
    const stored = readCheckpoints(c);
    const tuples = await deserialize(stored);
    const thread = await Thread.open(key, earlier.length > 0 ? withValues(tuples, { messages: earlier }) : tuples);
    const start = { thread, origin: message, input: await input(message), asker: new Asker(c, message, ask) };
    const { answer, messages, steering, checkpoints } = await run(c, message, start);
    if (!isNothing(answer)) c.reply(...contentOf(answer));
    if (checkpoints) c.conversationSet(CHECKPOINTS, withLaterValues(checkpoints, stored, readCheckpoints(c)));
    history.update(messages, steering);
  }

  /**
   * Continues a run that an earlier release has paused, with the reply to its question.
   * @param {Context} c
   * @param {Delivery} reply
   * @param {PausedRun} paused
   * @param {History<any>} history
   */
  async function resume(c, reply, paused, history) {
    const { origin, key, known } = paused;
    const thread = await Thread.open(key, await deserialize(paused.thread));
    const asker = new Resumption(c, reply, paused, ask);
    graph.checkpointer = thread.saver;
    try {
      asker.begin((await pregel.getState(thread.config)).tasks);
      const { answer, messages, steering, checkpoints } = await run(c, reply, { thread, origin, input: null, asker });
      if (!isNothing(answer) && origin.from.agentId !== HOST_AGENT_ID) {
        const [content, format] = contentOf(answer);
        c.send(origin.from.agentId, content, { ...format, replyTo: asker.awaited });
      }
      if (checkpoints) c.conversationSet(CHECKPOINTS, checkpoints);
      const added = messages.filter(({ id }, i) => (id ? !known.includes(id) : i >= known.length));
      history.append(added, steering);
    } catch (error) {
      asker.tellOf(error);
      throw error;
    }
  }

  /**
   * Runs the graph to its end, and returns its answer and what there is to store.
   * @param {Context} c
   * @param {Delivery} message
   * @param {{ thread: Thread, origin: Delivery, input: unknown, asker: Asker }} start
   */
  async function run(c, message, { thread, origin, input, asker }) {
    graph.checkpointer = thread.saver;
    const [{ result, values }, steering] = await conversations.run(c, message, (signal) =>
      invokeToEnd(graph, () => pregel.getState(thread.config), {
        input,
        config: configFor(thread, config, signal),
        asker,
      }),
    );
    const [messages, others] = splitMessages(values);
    const answer = await output(result, origin);
    if (isNothing(answer)) checkFinished(messages, dialect);
    const checkpoints = historyBytes ? await serialize(await thread.latest(others)) : undefined;
    return { answer, messages, steering, checkpoints };
  }
}

/**
 * Returns the config of one invocation.
 * @param {Thread} thread
 * @param {Record<string, any>} config the plugin's own
 * @param {AbortSignal} signal
 */
function configFor(thread, config, signal) {
  const configurable = { ...config.configurable, ...thread.config.configurable };
  return { ...config, configurable, durability: "exit", signal };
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
        return graph.invoke(input, configFor(thread, config, signal));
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
