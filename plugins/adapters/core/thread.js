// A LangGraph thread in plugin state. Each run of a graph has its own checkpointer, which is filled
// from plugin state before the run, and stored with the message's outcome after the run.

import { HumanMessage } from "@langchain/core/messages";
import { emptyCheckpoint, MemorySaver } from "@langchain/langgraph";
import { newId } from "macp-host";
import { newestThatFit, sizeOf } from "./history.js";
import { roleOf } from "./langchain.js";

/** @import { BaseMessage } from "@langchain/core/messages" */
/** @import { CheckpointTuple } from "@langchain/langgraph" */

/** The bound on what a conversation keeps beside its messages. */
const MAX_OTHER_BYTES = 256 << 10;

export const dialect = {
  fromUser: (/** @type {string} */ content) => /** @type {BaseMessage} */ (new HumanMessage({ content, id: newId() })),
  roleOf: (/** @type {any} */ message) => message.role ?? roleOf(message.type, message.tool_calls),
};

export class Thread {
  saver = new MemorySaver();
  /**
   * The checkpoints that the thread was opened with.
   * @type {CheckpointTuple[]}
   */
  #tuples = [];

  /** @param {string} id */
  constructor(id) {
    this.config = { configurable: { thread_id: id } };
  }

  /**
   * Restores a thread from what `serializePaused` or `serializeEnded` returned.
   * @param {string} id
   * @param {unknown} stored
   */
  static async open(id, stored = []) {
    const thread = new Thread(id);
    thread.#tuples = await thread.saver.serde.loadsTyped("json", JSON.stringify(stored));
    for (const { config, parentConfig, checkpoint, metadata, pendingWrites = [] } of thread.#tuples) {
      const parent = {
        configurable: { ...config.configurable, checkpoint_id: parentConfig?.configurable?.checkpoint_id },
      };
      await thread.saver.put(parent, checkpoint, /** @type {any} */ (metadata));
      for (const task of new Set(pendingWrites.map(([task]) => task))) {
        const writes = pendingWrites.filter(([other]) => other === task);
        await thread.saver.putWrites(
          config,
          writes.map(([, channel, value]) => [channel, value]),
          task,
        );
      }
    }
    return thread;
  }

  /**
   * The messages that the thread was opened with, if it was stored as ended.
   * @returns {BaseMessage[]}
   */
  get messages() {
    return /** @type {any} */ (this.#tuples.find(isRoot)?.checkpoint.channel_values.messages) ?? [];
  }

  /** Returns every checkpoint as JSON data, which a paused run needs to resume. */
  async serializePaused() {
    return this.#serialize(await this.#list());
  }

  /**
   * Returns what the conversation's next run begins with: the latest checkpoint, and that of each subgraph with a
   * memory of its own.
   * @param {Record<string, unknown>} values the graph's state, since a checkpoint may hold a channel only as changes to
   *   older ones
   * @param {number} historyBytes
   */
  async serializeEnded({ messages, ...others }, historyBytes) {
    const tuples = await this.#list();
    const latest = new Map(tuples.toReversed().map((tuple) => [namespaceOf(tuple), tuple]));
    const root = latest.get("") ?? {
      config: this.config,
      checkpoint: emptyCheckpoint(),
      metadata: { source: "input", step: -1, parents: {} },
    };
    let subgraphs = [...latest.values()].filter((tuple) => !isRoot(tuple) && !namespaceOf(tuple).includes(":"));
    let values = { ...root.checkpoint.channel_values, ...others, messages: undefined };
    if (sizeOf([values, subgraphs]) > MAX_OTHER_BYTES) {
      const id = this.config.configurable.thread_id;
      console.warn(`${id} keeps only its messages, since the rest of its state is over ${MAX_OTHER_BYTES >> 10} KiB`);
      values = { messages: undefined };
      subgraphs = [];
    }
    root.checkpoint.channel_values = {
      ...values,
      messages: Array.isArray(messages) ? newestThatFit(messages, dialect, historyBytes) : messages,
    };
    return this.#serialize(
      [root, ...subgraphs].map(({ config, checkpoint, metadata }) => ({ config, checkpoint, metadata })),
    );
  }

  /** Lists the checkpoints. Within a namespace, the latest comes first. */
  async #list() {
    const tuples = [];
    for await (const tuple of this.saver.list(this.config)) tuples.push(tuple);
    return tuples;
  }

  /** @param {unknown} tuples */
  async #serialize(tuples) {
    const [, bytes] = await this.saver.serde.dumpsTyped(tuples);
    return JSON.parse(new TextDecoder().decode(bytes));
  }
}

/**
 * @param {CheckpointTuple} tuple
 * @returns {string}
 */
const namespaceOf = (tuple) => tuple.config.configurable?.checkpoint_ns ?? "";

/** @param {CheckpointTuple} tuple */
const isRoot = (tuple) => namespaceOf(tuple) === "";
