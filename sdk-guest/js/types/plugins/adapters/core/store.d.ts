import type { Item, PutOperation } from "@langchain/langgraph";
export type Stored = Item & {
    index?: PutOperation["index"];
    vectors?: [text: string, vector: number[]][];
};
/**
 * Returns the store for a graph. An InMemoryStore is changed in place, since the plugin's own code may hold it too.
 * What the plugin puts in it as it starts stays in memory, and handlers see that wherever the state has nothing else.
 * @param {unknown} store
 */
export declare function backedByState(store?: unknown): unknown;
