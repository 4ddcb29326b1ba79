export type Instance = Record<"agent" | "handlers" | "link", any>;
/**
 * Makes an instance, in which `start` evaluates the plugin's own modules anew.
 * @param {() => Promise<unknown>} start
 * @returns {Promise<<R>(call: () => R) => R>} runs a call in the instance
 */
export declare function startInstance(start: () => Promise<unknown>): Promise<<R>(call: () => R) => R>;
