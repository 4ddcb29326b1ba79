// A LangGraph thread for one turn. It has a checkpointer of its own, which is filled from the conversation before the
// graph runs. What the checkpointer holds afterwards is stored with the turn's outcome.

import { emptyCheckpoint, MemorySaver } from "@langchain/langgraph";
import { mapValues } from "./json.js";

/** @import { CheckpointTuple } from "@langchain/langgraph" */

const { serde } = new MemorySaver();

/**
 * Converts JSON data to checkpoints.
 * @param {unknown} stored
 * @returns {Promise<CheckpointTuple[]>}
 */
export const deserialize = async (stored) => (stored ? serde.loadsTyped("json", JSON.stringify(stored)) : []);

/** @param {CheckpointTuple[]} tuples */
export async function serialize(tuples) {
  const [, bytes] = await serde.dumpsTyped(tuples);
  return JSON.parse(new TextDecoder().decode(bytes));
}

/**
 * Returns a serializer that keeps values in memory. The checkpointer lives for one turn, and would otherwise encode and
 * decode every message each time that the graph reads or writes a checkpoint.
 * @returns {typeof serde}
 */
function inMemory() {
  /** @type {unknown[]} */
  const values = [];
  return {
    dumpsTyped: async (value) => ["json", new TextEncoder().encode(String(values.push(copy(value)) - 1))],
    loadsTyped: async (_, data) =>
      copy(values[Number(typeof data === "string" ? data : new TextDecoder().decode(data))]),
  };
}

/**
 * Copies arrays and plain objects, which LangGraph and reducers change in place. Messages and other instances are shared.
 * @param {any} value
 * @returns {any}
 */
function copy(value) {
  if (Array.isArray(value)) return value.map(copy);
  return value?.constructor === Object ? mapValues(value, copy) : value;
}

export class Thread {
  saver = new MemorySaver(inMemory());

  /** @param {string} id */
  constructor(id) {
    this.config = { configurable: { thread_id: id } };
  }

  /**
   * @param {string} id
   * @param {CheckpointTuple[]} tuples
   */
  static async open(id, tuples) {
    const thread = new Thread(id);
    for (const { config, parentConfig, checkpoint, metadata, pendingWrites = [] } of tuples) {
      const configurable = { ...config.configurable, thread_id: id };
      const parent = { configurable: { ...configurable, checkpoint_id: parentConfig?.configurable?.checkpoint_id } };
      await thread.saver.put(parent, checkpoint, /** @type {any} */ (metadata));
      for (const task of new Set(pendingWrites.map(([task]) => task))) {
        const writes = pendingWrites.filter(([other]) => other === task);
        await thread.saver.putWrites(
          { configurable },
          writes.map(([, channel, value]) => [channel, value]),
          task,
        );
      }
    }
    return thread;
  }

  /** Returns every checkpoint. Within a namespace, the latest comes first. */
  async #all() {
    const tuples = [];
    for await (const tuple of this.saver.list(this.config)) tuples.push(tuple);
    return tuples;
  }

  /**
   * Returns what the conversation's next run begins with: the latest checkpoint, and that of each subgraph with a
   * memory of its own.
   * @param {Record<string, unknown>} values the graph's state, since a checkpoint may hold a channel only as changes to
   *   older ones
   */
  async latest(values) {
    const byNamespace = new Map((await this.#all()).toReversed().map((tuple) => [namespaceOf(tuple), tuple]));
    const lasting = [...byNamespace.values()].filter((tuple) => !namespaceOf(tuple).includes(":"));
    return withValues(lasting, values);
  }
}

/**
 * @param {CheckpointTuple} tuple
 * @returns {string}
 */
const namespaceOf = (tuple) => tuple.config.configurable?.checkpoint_ns ?? "";

/** @param {CheckpointTuple} tuple */
const isRoot = (tuple) => namespaceOf(tuple) === "";

/** @param {CheckpointTuple[]} tuples */
export const valuesIn = (tuples) => tuples.find(isRoot)?.checkpoint.channel_values ?? {};

/**
 * Returns the checkpoints of an ended run, with some of the graph's channels replaced.
 * @param {CheckpointTuple[]} tuples
 * @param {Record<string, unknown>} values
 * @returns {CheckpointTuple[]}
 */
export function withValues(tuples, values) {
  const root = tuples.find(isRoot) ?? {
    config: {},
    checkpoint: emptyCheckpoint(),
    metadata: { source: "input", step: -1, parents: {} },
  };
  const changed = { ...root, checkpoint: { ...root.checkpoint, channel_values: { ...valuesIn(tuples), ...values } } };
  const all = [changed, ...tuples.filter((tuple) => !isRoot(tuple))];
  return all.map(({ config, checkpoint, metadata }) => ({ config, checkpoint, metadata }));
}

/**
 * Returns a run's checkpoints, with the values that other turns have stored while it waited, for the channels that the
 * run has not written. All three arguments are serialized.
 * @param {CheckpointTuple[]} own
 * @param {CheckpointTuple[]} before what was stored when the run began
 * @param {CheckpointTuple[]} now what is stored now
 */
export function withLaterValues(own, before = [], now = []) {
  const [ownRoot, rootBefore, rootNow] = [own, before, now].map((tuples) => tuples.find(isRoot)?.checkpoint);
  if (rootNow?.id === rootBefore?.id) return own;
  const later = Object.entries(valuesIn(now)).filter(
    ([channel]) => ownRoot?.channel_versions[channel] === rootBefore?.channel_versions[channel],
  );
  return withValues(own, Object.fromEntries(later));
}
