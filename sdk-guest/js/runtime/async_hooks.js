// AsyncLocalStorage, for `node:async_hooks`. The build turns every await into a
// call of then, so that patching then is enough to carry a context along.

/** @type {Map<AsyncLocalStorage<any>, any>} */
let current = new Map();

/**
 * @template R
 * @param {typeof current} context
 * @param {() => R} fn
 */
function within(context, fn) {
  const outer = current;
  current = context;
  try {
    return fn();
  } finally {
    current = outer;
  }
}

/**
 * Returns a function that calls `fn` in the context that is current now.
 * @template F
 * @param {F} fn
 * @returns {F}
 */
export function bind(fn) {
  if (typeof fn !== "function") return fn;
  const context = current;
  return /** @type {F} */ ((/** @type {unknown[]} */ ...args) => within(context, () => fn(...args)));
}

/**
 * A faster `bind` for a promise's callback, since every await pays for it.
 * @param {any} callback
 */
function bindCallback(callback) {
  if (typeof callback !== "function") return callback;
  const context = current;
  return (/** @type {unknown} */ value) => {
    const outer = current;
    current = context;
    try {
      return callback(value);
    } finally {
      current = outer;
    }
  };
}

const { then } = Promise.prototype;
// oxlint-disable-next-line no-thenable
Promise.prototype.then = /** @type {any} */ (
  /**
   * @this {Promise<unknown>}
   * @param {any} fulfilled
   * @param {any} rejected
   */
  function (fulfilled, rejected) {
    return then.call(this, bindCallback(fulfilled), bindCallback(rejected));
  }
);

/** @template T */
export class AsyncLocalStorage {
  static bind = bind;

  static snapshot() {
    return bind((/** @type {Function} */ fn, /** @type {unknown[]} */ ...args) => fn(...args));
  }

  /** @returns {T | undefined} */
  getStore() {
    return current.get(this);
  }

  /**
   * @template R
   * @param {T | undefined} store
   * @param {(...args: any[]) => R} fn
   * @param {unknown[]} args
   */
  run(store, fn, ...args) {
    return within(new Map(current).set(this, store), () => fn(...args));
  }

  /** @param {() => unknown} fn */
  exit(fn) {
    return this.run(undefined, fn);
  }

  /** @param {T | undefined} store */
  enterWith(store) {
    current = new Map(current).set(this, store);
  }

  disable() {
    this.enterWith(undefined);
  }
}

export default { AsyncLocalStorage };
