/** Returns a version 7 UUID, to name something that an effect creates. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const view = new DataView(bytes.buffer);
  view.setBigUint64(0, (BigInt(Date.now()) << 16n) | BigInt(view.getUint16(6)));
  return uuidFrom(bytes, 7);
}

/**
 * Sets the version and variant bits in 16 bytes, and formats them as a UUID.
 * @param {Uint8Array} bytes
 * @param {number} version
 */
export function uuidFrom(bytes, version) {
  bytes[6] = (bytes[6] & 0x0f) | (version << 4);
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
