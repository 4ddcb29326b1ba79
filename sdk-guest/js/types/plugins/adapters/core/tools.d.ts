export type BusTool = {
    name: string;
    description: string;
    schema: any;
    run: (input: unknown) => string;
};
/** @typedef {{ name: string, description: string, schema: any, run: (input: unknown) => string }} BusTool */
/**
 * @param {string[]} [names] by default every operation that the operator has granted
 * @returns {BusTool[]}
 */
export declare function grantedTools(names?: string[]): BusTool[];
