// The host's operations as tools for a model.

import { agent, MacpError, ops } from "macp-host";
import { operations } from "./operations.gen.js";
import { clip } from "./prompt.js";

/** @typedef {{ name: string, description: string, schema: any, run: (input: unknown) => string }} BusTool */

/**
 * @param {string[]} [names] by default every operation that the operator has granted
 * @returns {BusTool[]}
 */
export function grantedTools(names = agent.granted.filter((name) => Object.hasOwn(operations, name))) {
  return names.map((name) => {
    if (!Object.hasOwn(operations, name)) {
      throw new Error(`busTools: ${JSON.stringify(name)} is not one of ${Object.keys(operations).join(", ")}`);
    }
    const { description, grant, schema } = operations[name];
    if (grant !== "none" && !agent.granted.includes(name)) {
      throw new Error(`busTools: ${name} is not granted; in macp.yaml, this plugin's entry needs permissions.${grant}`);
    }
    return { name, description, schema, run: (input) => clip(run(name, input)) };
  });
}

/**
 * Calls an operation, and returns the text for the model. A refusal is returned too, so the model can fix its call.
 * @param {string} name
 * @param {unknown} input
 */
function run(name, input) {
  try {
    const result = ops.call(name, input);
    if (name !== "read_file") return JSON.stringify(result);
    const text = new TextDecoder().decode(Uint8Array.fromBase64(result.contentBase64));
    return `The file has ${result.size} bytes. From the offset on:\n${text}`;
  } catch (error) {
    if (!(error instanceof MacpError)) throw error;
    return `Error: ${error.message}`;
  }
}
