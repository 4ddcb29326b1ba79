/**
 * @param {object} object
 * @param {(value: unknown) => unknown} convert
 */
export declare const mapValues: (object: object, convert: (value: unknown) => unknown) => {
    [k: string]: unknown;
};
/**
 * Returns a value in a form that survives JSON.
 * @param {any} value
 * @returns {any}
 */
export declare function toData(value: any): any;
/**
 * Undoes `toData`.
 * @param {any} data
 * @returns {any}
 */
export declare function fromData(data: any): any;
