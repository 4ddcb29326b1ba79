/** The base of an OpenAI-compatible API that the adapter answers by itself. It repeats the prompt's last message. */
export declare const STAND_IN_URL = "https://stand-in.invalid/v1";
/** @param {URL} url */
export declare const isStandIn: (url: URL) => boolean;
/** An adapter replaces `answer` if its framework needs the model's answers in a particular format. */
export declare const standInStyle: {
    answer: (/** @type {string} */ said: string) => string;
};
/**
 * Answers the body of a chat completion request.
 * @param {string} body
 */
export declare function standIn(body: string): Response;
