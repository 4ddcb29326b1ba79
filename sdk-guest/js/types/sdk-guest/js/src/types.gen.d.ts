// tsc does not copy declarations that it is given, so this one is written by hand.
export * from "../../../../src/types.gen.js";
