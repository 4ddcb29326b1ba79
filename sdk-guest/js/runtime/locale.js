// The engine's methods that take a locale ignore it. These replacements honour the locale or throw.
// The methods of dates and numbers are replaced again if the build adds Intl.

/** @typedef {string | Intl.Locale | (string | Intl.Locale)[] | undefined} Locales */

/**
 * @param {object} prototype
 * @param {Record<string, Function>} methods
 */
function replaceMethods(prototype, methods) {
  for (const [name, value] of Object.entries(methods)) {
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  }
}

/**
 * Returns the first of the locales, in lower case, or undefined for the default.
 * @param {Locales} locales
 */
const firstOf = (locales) => [locales ?? []].flat()[0]?.toString().toLowerCase();

function throwMissingIntl() {
  throw new TypeError(
    'this plugin was built without Intl, which the build did not see it use; add "macp": {"locales": ["en"]} to its package.json',
  );
}

replaceMethods(Date.prototype, {
  toLocaleString: throwMissingIntl,
  toLocaleDateString: throwMissingIntl,
  toLocaleTimeString: throwMissingIntl,
});
replaceMethods(Number.prototype, { toLocaleString: throwMissingIntl });
replaceMethods(BigInt.prototype, { toLocaleString: throwMissingIntl });

// If this method were called by its plain name, the build would see a use of Intl and add it to every plugin.
const LOCALIZE = "toLocaleString";

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  replaceMethods(prototype, {
    /**
     * @this {ArrayLike<any>}
     * @param {unknown} locales
     * @param {unknown} options
     */
    toLocaleString(locales, options) {
      return Array.from(this, (item) => item?.[LOCALIZE](locales, options)).join(",");
    },
  });
}

/**
 * @param {Locales} locales
 * @param {string[]} languages the languages that have special rules for this change of case
 */
function requireCommonCasing(locales, languages) {
  const language = firstOf(locales)?.split("-")[0] ?? "";
  if (languages.includes(language)) {
    throw new RangeError(`a plugin does not have the rules of "${language}" for changing case`);
  }
}

// Unicode's default order, which is also that of English. Other characters follow these, by code point.
const CHARACTER_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const ACCENT_ORDER = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304";
// Letters that Unicode orders as accented ones, though it does not decompose them.
const ACCENTED = { ß: "s\u0305s", æ: "a\u0305e", œ: "o\u0305e", ø: "o\u0338", ł: "l\u0335", đ: "d\u0335" };
const ACCENTS = `${ACCENT_ORDER}\u0335\u0305`;

/** The levels of a sort key that each sensitivity compares. */
const LEVELS = { base: [0], accent: [0, 1], case: [0, 2], variant: [0, 1, 2] };

/**
 * Returns the weights of a text's letters, of their accents and of their case.
 * @param {string} text
 * @param {boolean} numeric runs of digits compare as numbers
 * @param {boolean} strict a character whose place is not known is an error
 */
function sortKey(text, numeric, strict) {
  const letters = [];
  const accents = [];
  const cases = [];
  for (const [piece] of text.normalize("NFD").matchAll(numeric ? /\d+|./gsu : /./gsu)) {
    const lower = piece.toLowerCase();
    let characters = ACCENTED[/** @type {keyof typeof ACCENTED} */ (lower)] ?? lower;
    if (numeric && /\d/.test(piece)) {
      characters = piece.replace(/^0+(?=.)/, "");
      letters.push(CHARACTER_ORDER.indexOf("0"), characters.length);
    }
    for (const character of characters) {
      const accent = ACCENTS.indexOf(character);
      accents.push(accent + 1);
      if (accent >= 0) continue;
      const place = CHARACTER_ORDER.indexOf(character);
      if (place < 0 && strict) {
        throw new RangeError(`a plugin does not know where ${JSON.stringify(character)} comes in a locale's order`);
      }
      letters.push(place < 0 ? CHARACTER_ORDER.length + Number(character.codePointAt(0)) : place);
      cases.push(Number(piece !== lower));
    }
  }
  return [letters, accents, cases];
}

/**
 * @param {number[]} a
 * @param {number[]} b
 */
function compareWeights(a, b) {
  let i = 0;
  while (i < a.length && a[i] === b[i]) i++;
  return Math.sign((a[i] ?? -1) - (b[i] ?? -1));
}

/**
 * Orders printable ASCII by its letters alone, many times faster than sort keys do. It returns 0 if that does not decide.
 * @param {string} a
 * @param {string} b
 */
function compareASCII(a, b) {
  if (/[^ -~]/.test(a + b)) return 0;
  const [x, y] = [a.toLowerCase(), b.toLowerCase()];
  let i = 0;
  while (i < x.length && x[i] === y[i]) i++;
  return Math.sign(CHARACTER_ORDER.indexOf(x[i] ?? "\t") - CHARACTER_ORDER.indexOf(y[i] ?? "\t"));
}

replaceMethods(String.prototype, {
  /**
   * @this {string}
   * @param {Locales} locales
   */
  toLocaleLowerCase(locales) {
    requireCommonCasing(locales, ["az", "lt", "tr"]);
    return String(this).toLowerCase();
  },

  /**
   * @this {string}
   * @param {Locales} locales
   */
  toLocaleUpperCase(locales) {
    requireCommonCasing(locales, ["az", "el", "hy", "lt", "tr"]);
    return String(this).toUpperCase();
  },

  /**
   * @this {string}
   * @param {string} other
   * @param {Locales} locales
   * @param {Intl.CollatorOptions} [options]
   */
  localeCompare(other, locales, options) {
    const locale = firstOf(locales);
    if (locale !== undefined && !/^en(-[a-z]{2})?$/.test(locale)) {
      throw new RangeError(`a plugin can order text as English does, and not as "${locale}"`);
    }
    const {
      numeric = false,
      sensitivity = "variant",
      caseFirst = "false",
      ignorePunctuation,
      collation,
      usage = "sort",
    } = options ?? {};
    if (
      !Object.hasOwn(LEVELS, sensitivity) ||
      caseFirst === "upper" ||
      ignorePunctuation ||
      collation ||
      usage !== "sort"
    ) {
      throw new RangeError("in a plugin, localeCompare has only the options numeric and sensitivity");
    }
    const decided = numeric ? 0 : compareASCII(String(this), String(other));
    if (decided) return decided;
    const strict = locale !== undefined || options !== undefined;
    const ours = sortKey(String(this), numeric, strict);
    const theirs = sortKey(String(other), numeric, strict);
    return (
      LEVELS[sensitivity].map((level) => compareWeights(ours[level], theirs[level])).find((order) => order !== 0) ?? 0
    );
  },
});

export {};
