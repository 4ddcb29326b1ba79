// crypto.subtle, with digests and HMAC. Anything else throws an error that names what is missing.

import { hmac } from "@noble/hashes/hmac.js";
import { sha1 } from "@noble/hashes/legacy.js";
import { sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import { crypto } from "./random.js";
import { bytesOf, isBytes } from "./text.js";

/** @typedef {string | { name: string }} Algorithm */
/** @typedef {{ name: string, hash: Algorithm, length?: number }} KeyAlgorithm */
/** @typedef {ArrayBuffer | ArrayBufferView} Bytes */

const HASHES = new Map(Object.entries({ "SHA-1": sha1, "SHA-256": sha256, "SHA-384": sha384, "SHA-512": sha512 }));

/** @param {string} what */
const unsupported = (what) =>
  new DOMException(`a plugin's crypto.subtle has SHA-1, SHA-2 and HMAC, and not ${what}`, "NotSupportedError");

/** @param {Algorithm} algorithm */
const nameOf = (algorithm) => String(typeof algorithm === "object" ? algorithm.name : algorithm).toUpperCase();

/** @param {Algorithm} algorithm */
function hashOf(algorithm) {
  const hash = HASHES.get(nameOf(algorithm));
  if (!hash) throw unsupported(nameOf(algorithm));
  return hash;
}

/** @param {Algorithm} algorithm */
function requireHMAC(algorithm) {
  if (nameOf(algorithm) !== "HMAC") throw unsupported(nameOf(algorithm));
}

/** @param {Bytes} data */
function requireBytes(data) {
  if (!isBytes(data)) {
    throw new TypeError("the data must be an ArrayBuffer or a view of one; encode text with TextEncoder");
  }
  return bytesOf(data);
}

/** @type {WeakMap<CryptoKey, Uint8Array>} */
const secrets = new WeakMap();

export class CryptoKey {
  type = "secret";

  /**
   * @param {Uint8Array} secret
   * @param {KeyAlgorithm} algorithm
   * @param {boolean} extractable
   * @param {string[]} usages
   */
  constructor(secret, { hash, length = secret.length * 8 }, extractable, usages) {
    hashOf(hash); // throws if the hash is not supported
    if (secret.length === 0) throw new DOMException("the key is empty", "DataError");
    if (length !== secret.length * 8) {
      throw new DOMException(`the key has ${secret.length * 8} bits, and not ${length}`, "DataError");
    }
    if (usages.length === 0 || usages.some((usage) => usage !== "sign" && usage !== "verify")) {
      throw new DOMException('the usages of an HMAC key are "sign" and "verify"', "SyntaxError");
    }
    this.algorithm = { name: "HMAC", hash: { name: nameOf(hash) }, length };
    this.extractable = Boolean(extractable);
    this.usages = [...usages];
    secrets.set(this, secret.slice());
  }

  get [Symbol.toStringTag]() {
    return "CryptoKey";
  }
}

/** @param {CryptoKey} key */
function secretOf(key) {
  const secret = secrets.get(key);
  if (!secret) throw new TypeError("the key is not a CryptoKey");
  return secret;
}

/**
 * @param {string} usage
 * @param {Algorithm} algorithm
 * @param {CryptoKey} key
 * @param {Bytes} data
 */
function authenticate(usage, algorithm, key, data) {
  requireHMAC(algorithm);
  const secret = secretOf(key);
  if (!key.usages.includes(usage)) throw new DOMException(`the key may not be used to ${usage}`, "InvalidAccessError");
  return hmac(hashOf(key.algorithm.hash), secret, requireBytes(data));
}

/**
 * Returns a hash's name in a JSON Web Key.
 * @param {Algorithm} hash
 */
const webNameOf = (hash) => nameOf(hash).replace("SHA-", "HS");

/**
 * @param {JsonWebKey} webKey
 * @param {Algorithm} hash
 */
function secretOfWebKey({ kty, k, alg }, hash) {
  if (kty !== "oct" || typeof k !== "string" || (alg !== undefined && alg !== webNameOf(hash))) {
    throw new DOMException(`the JSON Web Key is not one for ${webNameOf(hash)}`, "DataError");
  }
  return Uint8Array.fromBase64(k, { alphabet: "base64url" });
}

const UNSUPPORTED_METHODS = ["encrypt", "decrypt", "deriveBits", "deriveKey", "wrapKey", "unwrapKey"];

export const subtle = {
  ...Object.fromEntries(UNSUPPORTED_METHODS.map((name) => [name, () => Promise.reject(unsupported(name))])),

  /**
   * @param {Algorithm} algorithm
   * @param {Bytes} data
   */
  async digest(algorithm, data) {
    return hashOf(algorithm)(requireBytes(data)).buffer;
  },

  /**
   * @param {KeyAlgorithm} algorithm
   * @param {boolean} extractable
   * @param {string[]} usages
   */
  async generateKey(algorithm, extractable, usages) {
    requireHMAC(algorithm);
    const size = algorithm.length === undefined ? hashOf(algorithm.hash).blockLen : algorithm.length / 8;
    return new CryptoKey(crypto.getRandomValues(new Uint8Array(size)), algorithm, extractable, usages);
  },

  /**
   * @param {string} format
   * @param {any} data
   * @param {KeyAlgorithm} algorithm
   * @param {boolean} extractable
   * @param {string[]} usages
   */
  async importKey(format, data, algorithm, extractable, usages) {
    requireHMAC(algorithm);
    if (format !== "raw" && format !== "jwk") throw unsupported(`the format ${format}`);
    const secret = format === "raw" ? requireBytes(data) : secretOfWebKey(data, algorithm.hash);
    return new CryptoKey(secret, algorithm, extractable, usages);
  },

  /**
   * @param {string} format
   * @param {CryptoKey} key
   */
  async exportKey(format, key) {
    const secret = secretOf(key);
    if (!key.extractable) throw new DOMException("the key is not extractable", "InvalidAccessError");
    if (format === "raw") return secret.slice().buffer;
    if (format !== "jwk") throw unsupported(`the format ${format}`);
    const k = secret.toBase64({ alphabet: "base64url", omitPadding: true });
    return { key_ops: [...key.usages], ext: true, alg: webNameOf(key.algorithm.hash), kty: "oct", k };
  },

  /**
   * @param {Algorithm} algorithm
   * @param {CryptoKey} key
   * @param {Bytes} data
   */
  async sign(algorithm, key, data) {
    return authenticate("sign", algorithm, key, data).buffer;
  },

  /**
   * @param {Algorithm} algorithm
   * @param {CryptoKey} key
   * @param {Bytes} signature
   * @param {Bytes} data
   */
  async verify(algorithm, key, signature, data) {
    const expected = authenticate("verify", algorithm, key, data);
    const given = requireBytes(signature);
    // Every byte is compared, so that the time taken does not show where they differ.
    return (
      expected.reduce((difference, byte, i) => difference | (byte ^ given[i]), expected.length ^ given.length) === 0
    );
  },
};
