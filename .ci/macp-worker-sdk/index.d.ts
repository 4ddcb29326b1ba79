// For type-checking the release example, whose copy of this SDK "macp-host runs sdk" writes.
export * from "../../sdk-guest/worker-node/index.js";
