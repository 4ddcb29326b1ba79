// Headers. A model's client copies its headers several times for each request, and the
// polyfill packages, which check them one character at a time, take many milliseconds for each copy.

/** @param {unknown} name */
function checkName(name) {
  const text = String(name);
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a header's name`);
  return text.toLowerCase();
}

/** @param {unknown} value */
function checkValue(value) {
  const text = String(value).trim();
  if (/[\0\r\n]/.test(text)) throw new TypeError("a header's value cannot have a line break or a NUL");
  return text;
}

export class Headers {
  /** @type {Map<string, string>} */
  #values = new Map();

  /** @param {any} [init] */
  constructor(init) {
    if (init instanceof Headers) {
      this.#values = new Map(init.#values);
    } else if (init) {
      for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init)) this.append(name, value);
    }
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  append(name, value) {
    const key = checkName(name);
    const earlier = this.#values.get(key);
    this.#values.set(key, earlier === undefined ? checkValue(value) : `${earlier}, ${checkValue(value)}`);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  set(name, value) {
    this.#values.set(checkName(name), checkValue(value));
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(checkName(name)) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(checkName(name));
  }

  /** @param {string} name */
  delete(name) {
    this.#values.delete(checkName(name));
  }

  /** The host joins a repeated header. The comma in a cookie's date is not followed by "name=". */
  getSetCookie() {
    return this.#values.get("set-cookie")?.split(/, (?=[^;, =]+=)/) ?? [];
  }

  entries() {
    const names = [...this.#values.keys()].sort();
    const valuesOf = (/** @type {string} */ name) =>
      name === "set-cookie" ? this.getSetCookie() : [String(this.#values.get(name))];
    return names.flatMap((name) => valuesOf(name).map((value) => [name, value])).values();
  }

  keys() {
    return Array.from(this, ([name]) => name).values();
  }

  values() {
    return Array.from(this, ([, value]) => value).values();
  }

  /**
   * @param {(value: string, name: string, headers: Headers) => void} callback
   * @param {unknown} [self]
   */
  forEach(callback, self) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}
