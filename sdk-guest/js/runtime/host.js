// Calls from JavaScript to the engine's glue, and through the glue to the host.

const indexes = new Map($build.calls.map((name, index) => [name, index]));

/**
 * @param {string} name an operation, or a function of the glue
 * @param {unknown} [value]
 */
export function host(name, value) {
  const index = indexes.get(name);
  if (index === undefined) throw new TypeError(`there is no operation ${name}`);
  return $host(index, value);
}
