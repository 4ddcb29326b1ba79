export declare const link: {
    call(op: string, input: string): string;
    /** @type {(error: unknown) => string} */
    summarize: (error: unknown) => string;
    /**
     * Calls `wake` whenever there is new mail. It returns a function that stops watching.
     * @type {(minPriority: number, wake: () => void) => () => void}
     */
    watchMail: (minPriority: number, wake: () => void) => () => void;
    /**
     * Resolves once a question has its result.
     * @type {(requestId: string) => Promise<void>}
     */
    whenReady: (requestId: string) => Promise<void>;
};
/**
 * Calls an operation by its name. It acts at once, and is not undone.
 * @param {string} op
 * @param {unknown} [input]
 * @returns {any}
 */
export declare function call(op: string, input?: unknown): any;
