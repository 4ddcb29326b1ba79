/** @type {Record<string, { description: string, grant: string, schema: any }>} */
export declare const operations: Record<string, {
    description: string;
    grant: string;
    schema: any;
}>;
