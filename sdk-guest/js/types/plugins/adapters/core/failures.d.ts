export type Failure = {
    outcome: Error;
    passing: boolean;
    delayMs: number;
};
/**
 * @param {URL} url
 * @param {Response} response
 * @param {string} body
 * @returns {Failure}
 */
export declare function judgeResponse(url: URL, { status, headers }: Response, body: string): Failure;
/**
 * Sorts the errors of a request that got no whole response.
 * @param {URL} url
 * @param {unknown} error
 * @returns {Failure}
 */
export declare function judgeError(url: URL, error: unknown): Failure;
/**
 * A client that finds no key fails before any request, with advice for Node.js. This gives that for a plugin.
 * @param {unknown} error
 */
export declare function explainMissingKey(error: unknown): unknown;
