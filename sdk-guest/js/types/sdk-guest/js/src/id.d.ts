/** A UUID of version 7, to name something that an effect creates. */
export declare function newId(): string;
/**
 * @param {Uint8Array} bytes
 * @param {number} version
 */
export declare function uuidFrom(bytes: Uint8Array, version: number): string;
