// The tools that OpenClaw's agents get. They take the server's arguments, and also those of the retired plugin.
import { generated } from "./tools.gen.js";

/** @typedef {import("./client.js").Result} Result */
/** @typedef {Record<string, any>} Fields */

/**
 * Each tool's older names for its arguments.
 * @type {Record<string, Record<string, string>>}
 */
const aliases = {
  macp_ext_list_locks: { claimAgentId: "agentId" },
  macp_ext_update_goal: { progress: "description" },
  macp_ext_dispatch_task: { profileHint: "profileSlug" },
  macp_ext_complete_task: { summary: "result" },
};

/** @type {Record<string, string>} */
const kindsBySource = { memory: "memory", vault: "vault_doc", tasks: "task", goals: "goal" };

/**
 * An argument that the server does not have. It is applied here, to one list in the tool's result.
 * @typedef {{ argument: string, schema: object, list: string, keeps: (wanted: any, item: Fields) => boolean }} Filter
 */

/** @type {Filter} */
const byLayer = {
  argument: "layer",
  schema: {
    type: "string",
    enum: ["constraints", "behavior", "context"],
    description: "Keeps only these, of those within the limit.",
  },
  list: "entries",
  keeps: (layer, entry) => entry.layer === layer,
};

/** @type {Record<string, Filter>} */
const filters = {
  macp_ext_search_memory: byLayer,
  macp_ext_list_memories: byLayer,
  macp_ext_query_context: {
    argument: "sources",
    schema: {
      type: "array",
      items: { type: "string", enum: Object.keys(kindsBySource) },
      description: "Keeps only these, of those within the limit.",
    },
    list: "results",
    keeps: (sources, hit) =>
      Object.keys(kindsBySource).some(
        (source) => kindsBySource[source] === hit.kind && String(sources).includes(source),
      ),
  },
};

export const tools = generated.map(({ name, description, parameters }) => {
  // agentId once said who was calling, and some models still send it for that. So the filter has another name.
  const { agentId, ...properties } = structuredClone(parameters.properties);
  if (agentId) properties.claimAgentId = { ...agentId, description: "Only this agent's claims." };
  if (filters[name]) properties[filters[name].argument] = filters[name].schema;
  if (name === "macp_ext_dispatch_task") properties.priority.description = "P0 is the most urgent. Default: P1.";
  return { name, description, parameters: { ...parameters, properties } };
});

/**
 * Calls a tool with a model's arguments.
 * @param {string} name
 * @param {Fields | undefined} given
 * @param {(args: Fields) => Promise<Result>} call
 */
export async function run(name, given, call) {
  const args = { ...given };
  const filter = filters[name];
  const wanted = filter && args[filter.argument];
  delete args.agentId;
  if (filter) delete args[filter.argument];
  for (const [old, current] of Object.entries(aliases[name] ?? {})) {
    args[current] ??= args[old];
    delete args[old];
  }
  if (name === "macp_ext_dispatch_task") args.priority ??= "P1";

  const { content, isError } = await call(args);
  if (wanted?.length && !isError) {
    const result = JSON.parse(content[0].text);
    result[filter.list] = result[filter.list].filter((/** @type {Fields} */ item) => filter.keeps(wanted, item));
    content[0].text = JSON.stringify(result);
  }
  return { content, details: { status: isError ? "error" : "ok" } };
}
