// Has LangGraph's interrupt() return the answer to its question, so that no node runs twice.
// The bundler puts the hook into LangGraph (host/internal/plugin/jspack/interrupt.go).

import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { interopParse, isInteropZodSchema } from "@langchain/core/utils/types";
import { Command, isGraphInterrupt } from "@langchain/langgraph";
import { Permanent } from "macp-host";
import { MAX_ACTION_LENGTH } from "./questions.js";

/** @import { Asker } from "./questions.js" */

/** The key of the Asker in a config's `configurable`. LangGraph passes it to subgraphs, and stores no key with "__". */
const ASKER = "__macp_asker";

/**
 * @param {(value: unknown, options: unknown) => unknown} interrupt LangGraph's own
 * @param {unknown} value
 * @param {{ responseSchema?: unknown }} [options]
 */
function hook(interrupt, value, options) {
  const config = AsyncLocalStorageProviderSingleton.getRunnableConfig();
  /** @type {Asker | undefined} */
  const asker = config?.configurable?.[ASKER];
  try {
    return interrupt(value, options);
  } catch (error) {
    if (!asker || !isGraphInterrupt(error)) throw error;
  }
  return checked(asker.askSync(value, actionIn(config)), options?.responseSchema);
}
Object.assign(globalThis, { [Symbol.for("macp.interrupt")]: hook });

/**
 * Names the node and the tool call that ask. A call is named by its arguments if they fit, since its id changes when an
 * upgrade changes the prompt.
 * @param {any} config
 */
function actionIn({ configurable, toolCall }) {
  const node = String(configurable.checkpoint_ns).replaceAll(/:[^|]*/g, "");
  if (!toolCall) return node;
  const action = `${node} ${toolCall.name} ${JSON.stringify(toolCall.args)}`;
  return action.length <= MAX_ACTION_LENGTH ? action : `${toolCall.id} ${action}`;
}

/**
 * @param {unknown} answer
 * @param {unknown} schema
 */
function checked(answer, schema) {
  try {
    return isInteropZodSchema(schema) ? interopParse(schema, answer) : answer;
  } catch (cause) {
    throw new Permanent(`the answer does not fit the responseSchema of interrupt(): ${cause}`, { cause });
  }
}

/**
 * Runs a graph to its end, and returns its result and its state.
 * @template Result
 * @param {{ invoke(input: any, config?: any): Promise<Result> }} graph
 * @param {() => Promise<{ values: any, tasks: any[] }>} getState
 * @param {{ input: unknown, config: Record<string, any>, asker: Asker }} run
 * @returns {Promise<{ result: Result, values: Record<string, unknown> }>}
 */
export async function invokeToEnd(graph, getState, { input, config, asker }) {
  const configurable = { ...config.configurable, [ASKER]: asker };
  for (;;) {
    const result = await graph.invoke(input, { ...config, configurable });
    const { values, tasks } = await getState();
    if (tasks.length === 0) return { result, values };

    // A graph still pauses at a NodeInterrupt, and in a test under Node.js, which has no hook.
    const [question] = Object(result).__interrupt__ ?? [];
    if (!question) {
      throw new Permanent("the graph stopped at a breakpoint, which nobody can resume; use interrupt() instead");
    }
    const nodes = tasks.map(({ name }) => name).join();
    input = new Command({ resume: { [question.id]: await asker.ask(question.value, nodes) } });
  }
}
