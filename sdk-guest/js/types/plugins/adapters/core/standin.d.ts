/** The base of an OpenAI-compatible API that the adapter answers by itself. It repeats the prompt's last message. */
export declare const STAND_IN_URL = "https://stand-in.invalid/v1";
/** @param {URL} url */
export declare const isStandIn: (url: URL) => boolean;
/** An adapter whose framework wants its answers in some form says so here. */
export declare const standInStyle: {
    answer: (/** @type {string} */ said: string) => string;
};
/** @param {string} body */
export declare function standIn(body: string): Response;
