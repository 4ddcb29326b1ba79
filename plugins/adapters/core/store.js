// Backs LangGraph's Store with the agent's state. Filters and ranking are left to a scratch InMemoryStore.

import { InMemoryStore } from "@langchain/langgraph";
import { activeContext } from "macp-host";
import { fromData, toData } from "./json.js";

/** @import { Context } from "macp-host" */
/** @import { GetOperation, Item, ListNamespacesOperation, PutOperation, SearchOperation } from "@langchain/langgraph" */

/**
 * An item in state. `vectors` has the embedding of each indexed text. A null `value` hides an item of the plugin's own.
 * @typedef {Item & { index?: PutOperation["index"], vectors?: [text: string, vector: number[]][] }} Stored
 */

/** @param {string[]} namespace */
const prefixOf = (namespace) => `macp/store/${namespace.map((label) => `${JSON.stringify(label)}/`).join("")}`;

/** @param {GetOperation} item */
const keyOf = ({ namespace, key }) => `${prefixOf(namespace)}=${key}`;

/** @param {Stored} stored */
const itemOf = ({ namespace, key, value, createdAt, updatedAt }) => ({ namespace, key, value, createdAt, updatedAt });

/** @type {WeakSet<InMemoryStore>} */
const backed = new WeakSet();

/**
 * Returns the store for a graph. An InMemoryStore is changed in place, since the plugin's own code may hold it too.
 * What the plugin puts in it as it starts stays in memory, and handlers see that wherever the state has nothing else.
 * @param {unknown} store
 */
export function backedByState(store = new InMemoryStore()) {
  if (!(store instanceof InMemoryStore) || backed.has(store)) return store;
  backed.add(store);
  const inMemory = store.batch.bind(store);
  store.batch = async (operations) => {
    const c = activeContext();
    if (!c) return inMemory(operations);
    const state = new StateStore(c, inMemory, store.indexConfig);
    const results = [];
    for (const operation of operations) results.push(await state.run(operation));
    return /** @type {any} */ (results);
  };
  return store;
}

class StateStore {
  #c;
  #inMemory;
  #index;

  /**
   * @param {Context} c
   * @param {InMemoryStore["batch"]} inMemory
   * @param {InMemoryStore["indexConfig"]} index
   */
  constructor(c, inMemory, index) {
    this.#c = c;
    this.#inMemory = (/** @type {any} */ operation) =>
      inMemory([operation]).then(([result]) => /** @type {any} */ (result));
    this.#index = index;
  }

  /** @param {GetOperation | PutOperation | SearchOperation | ListNamespacesOperation} operation */
  run(operation) {
    if ("namespacePrefix" in operation) return this.#search(operation);
    if ("value" in operation) return this.#put(operation);
    if ("key" in operation) return this.#get(operation);
    return this.#listNamespaces(operation);
  }

  /** @param {GetOperation} operation */
  async #get(operation, peek = false) {
    const stored = fromData(this.#c.get(keyOf(operation), { peek }));
    if (!stored) return this.#inMemory(operation);
    return stored.value ? itemOf(stored) : null;
  }

  /** @param {PutOperation} operation */
  async #put({ namespace, key, value, index }) {
    const stateKey = keyOf({ namespace, key });
    if (value === null && !(await this.#inMemory({ namespace, key }))) return this.#c.delete(stateKey);
    /** @type {Map<string, number[]>} */
    const vectors = new Map();
    await this.#scratch(vectors).batch([{ namespace, key, value, index }]);
    const updatedAt = new Date();
    // The new value does not follow from the old one, so another conversation's put is no conflict.
    const { createdAt = updatedAt } = (await this.#get({ namespace, key }, true)) ?? {};
    this.#c.set(stateKey, toData({ namespace, key, value, createdAt, updatedAt, index, vectors: [...vectors] }));
  }

  /** @param {SearchOperation} operation */
  async #search({ offset = 0, limit = 10, ...operation }) {
    const stored = this.#list(operation.namespacePrefix);
    const all = { ...operation, offset: 0, limit: offset + limit + stored.size };
    const scratch = this.#scratch(new Map([...stored.values()].flatMap(({ vectors = [] }) => vectors)));
    await scratch.batch(
      [...stored.values()].map(({ namespace, key, value, index }) => ({ namespace, key, value, index })),
    );
    const [found] = await scratch.batch([all]);
    const fromState = found.map((item) => ({ ...item, ...itemOf(/** @type {Stored} */ (stored.get(keyOf(item)))) }));

    // Looking first spares the embedding of the query, if the plugin has put nothing here.
    const hasOwn = (await this.#inMemory({ ...all, query: undefined, limit: 1 })).length > 0;
    /** @type {typeof found} */
    const own = hasOwn ? await this.#inMemory(all) : [];
    const merged = [...own.filter((item) => !stored.has(keyOf(item))), ...fromState];
    return merged.sort((a, b) => (b.score ?? -2) - (a.score ?? -2)).slice(offset, offset + limit);
  }

  /** @param {ListNamespacesOperation} operation */
  async #listNamespaces(operation) {
    const scratch = new InMemoryStore();
    const stored = [...this.#list([]).values()].filter(({ value }) => value).map(({ namespace }) => namespace);
    const own = await this.#inMemory({ matchConditions: [], offset: 0 });
    await scratch.batch([...stored, ...own].map((namespace) => ({ namespace, key: "any", value: {} })));
    return (await scratch.batch([operation]))[0];
  }

  /**
   * Returns the items in a namespace and below it, oldest first.
   * @param {string[]} namespace
   * @returns {Map<string, Stored>}
   */
  #list(namespace) {
    const items = this.#c.list(prefixOf(namespace)).map(({ value }) => fromData(value));
    return new Map(items.sort((a, b) => a.createdAt - b.createdAt).map((item) => [keyOf(item), item]));
  }

  /**
   * Returns an empty store that embeds only the texts which `vectors` lacks, and adds those to it.
   * @param {Map<string, number[]>} vectors
   */
  #scratch(vectors) {
    if (!this.#index) return new InMemoryStore();
    const real = this.#index.embeddings;
    const embeddings = {
      embedQuery: (/** @type {string} */ text) => real.embedQuery(text),
      async embedDocuments(/** @type {string[]} */ texts) {
        const missing = texts.filter((text) => !vectors.has(text));
        const embedded = missing.length > 0 ? await real.embedDocuments(missing) : [];
        embedded.forEach((vector, i) => vectors.set(missing[i], vector));
        return texts.map((text) => vectors.get(text));
      },
    };
    return new InMemoryStore({ index: { ...this.#index, embeddings: /** @type {any} */ (embeddings) } });
  }
}
