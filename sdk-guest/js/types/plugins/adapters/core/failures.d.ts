export type Failure = {
    outcome: Error;
    retryable: boolean;
    delayMs: number;
};
/**
 * Classifies a response with an error status.
 * @param {URL} url
 * @param {Response} response
 * @param {string} body
 * @returns {Failure}
 */
export declare function classifyResponse(url: URL, { status, headers }: Response, body: string): Failure;
/**
 * Classifies the error of a request that got no complete response.
 * @param {URL} url
 * @param {unknown} error
 * @returns {Failure}
 */
export declare function classifyError(url: URL, error: unknown): Failure;
/**
 * Replaces a client's error about a missing key, whose advice is for Node.js, with advice for a plugin.
 * It returns any other error unchanged.
 * @param {unknown} error
 */
export declare function explainMissingKey(error: unknown): unknown;
