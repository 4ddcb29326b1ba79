// A LangGraph thread in plugin state. A run has a checkpointer to itself, which
// is filled from the state before it and stored with the message's outcome after it.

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
   * The checkpoints that it began with.
   * @type {CheckpointTuple[]}
   */
  #tuples = [];

  /** @param {string} id */
  constructor(id) {
    this.config = { configurable: { thread_id: id } };
  }

  /**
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
        await thread.saver.putWrites(
          config,
          pendingWrites.filter(([other]) => other === task).map(([, channel, value]) => [channel, value]),
          task,
        );
      }
    }
    return thread;
  }

  /**
   * The messages that it began with, if it was stored as ended.
   * @returns {BaseMessage[]}
   */
  get messages() {
    return /** @type {any} */ (this.#tuples.find(isRoot)?.checkpoint.channel_values.messages) ?? [];
  }

  /** All that a paused run needs to go on. */
  async storePaused() {
    return this.#store(await this.#list());
  }

  /**
   * What the conversation's next run begins with: the latest checkpoint, and that of each subgraph with a memory of its
   * own.
   * @param {Record<string, unknown>} values the graph's state, since a checkpoint may hold a channel only as changes to
   *   older ones
   * @param {number} historyBytes
   */
  async storeEnded({ messages, ...others }, historyBytes) {
    const latest = new Map((await this.#list()).toReversed().map((tuple) => [namespaceOf(tuple), tuple]));
    const root = latest.get("") ?? {
      config: this.config,
      checkpoint: emptyCheckpoint(),
      metadata: { source: "input", step: -1, parents: {} },
    };
    let subgraphs = [...latest.values()].filter((tuple) => !isRoot(tuple) && !namespaceOf(tuple).includes(":"));
    let values = { ...root.checkpoint.channel_values, ...others, messages: undefined };
    if (sizeOf([values, subgraphs]) > MAX_OTHER_BYTES) {
      console.warn(
        `${this.config.configurable.thread_id} keeps only its messages, since the rest of its state is over ${MAX_OTHER_BYTES >> 10} KiB`,
      );
      [values, subgraphs] = [{ messages: undefined }, []];
    }
    root.checkpoint.channel_values = {
      ...values,
      messages: Array.isArray(messages) ? newestThatFit(messages, dialect, historyBytes) : messages,
    };
    return this.#store(
      [root, ...subgraphs].map(({ config, checkpoint, metadata }) => ({ config, checkpoint, metadata })),
    );
  }

  /** Within a namespace, the latest comes first. */
  async #list() {
    const tuples = [];
    for await (const tuple of this.saver.list(this.config)) tuples.push(tuple);
    return tuples;
  }

  /** @param {unknown} tuples */
  async #store(tuples) {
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
