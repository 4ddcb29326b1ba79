/** Returns a version 7 UUID, to name something that an effect creates. */
export declare function newId(): string;
/**
 * Sets the version and variant bits in 16 bytes, and formats them as a UUID.
 * @param {Uint8Array} bytes
 * @param {number} version
 */
export declare function uuidFrom(bytes: Uint8Array, version: number): string;
