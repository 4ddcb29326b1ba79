import type * as T from "./types.gen.js";
export type Body = {
    body?: string;
    bodyBase64?: string;
};
export type Call = {
    op: string;
    input: any;
    result?: any;
    error?: T.Error;
    response?: Body & {
        status: number;
        headers?: Record<string, string>;
        url?: string;
        redirected?: boolean;
    };
    answer?: T.Delivery;
};
export declare class Recording {
    unused: Call[];
    /**
     * The calls that got the result of a recorded call with another input.
     * @type {{ input: any, recorded: Call }[]}
     */
    differed: {
        input: any;
        recorded: Call;
    }[];
    /** @param {Call[]} calls */
    constructor(calls: Call[]);
    /**
     * Returns the first unused call with the same input, or else the first with the same target, if there is any.
     * @param {string} op
     * @param {any} input in the file's form
     */
    take(op: string, input: any): Call | undefined;
}
/**
 * Returns a call's operation, or a request's method and path.
 * @param {Call} call
 */
export declare function targetOf({ op, input }: Call): string;
/**
 * Returns the parts of a request that it is matched by, in the file's form. As in the host's journal, headers do not count.
 * @param {Request} request
 */
export declare function describeRequest(request: Request): Promise<{
    method: string;
    url: string;
    body: string;
    bodyBase64?: undefined;
} | {
    body?: undefined;
    method: string;
    url: string;
    bodyBase64: string;
}>;
