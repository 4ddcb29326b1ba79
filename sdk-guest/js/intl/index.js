// Intl for a plugin, from FormatJS. FormatJS silently falls back to another locale or option when it has no
// data for the one asked for. This module throws an error instead.

import { fieldsOf, isDateWithZone, loadPatterns, withDefaultFields, zoneNamesIn } from "./dates.js";
import { CLASSES, defineLocale } from "./load.js";
import { checkZoneNames } from "./zone-names.js";

/** @import { ClassName } from "./load.js" */
/**
 * @typedef {Record<ClassName, [dataLocale: string, load: () => void] | undefined>} LocaleData where each class gets one
 *   locale's data
 */

const DEFAULT_LOCALE = "en-US";
const CACHED_FORMATTERS = 100;

/** @type {any} */
const intl = Object.defineProperty({}, Symbol.toStringTag, { value: "Intl" });

/**
 * The locales that the build has put in the plugin.
 * @type {Record<string, LocaleData>}
 */
let bundled;

/**
 * @param {object} target
 * @param {string} name
 * @param {unknown} value
 */
const define = (target, name, value) =>
  Object.defineProperty(target, name, { value, writable: true, configurable: true });

/**
 * Tags that mean the same, such as "de" and "de-DE", have one key.
 * @param {string} tag
 */
function keyOf(tag) {
  return new Intl.Locale(tag).maximize().baseName;
}

/** @type {Map<string, LocaleData> | undefined} */
let bundledByKey;

/** @param {string} tag */
function dataFor(tag) {
  bundledByKey ??= new Map(Object.entries(bundled).map(([name, data]) => [keyOf(name), data]));
  return bundledByKey.get(keyOf(tag));
}

/**
 * Returns the first of the locales that a class has data for.
 * @param {ClassName} name
 * @param {any} locales
 */
function chooseLocale(name, locales) {
  const tags = Intl.getCanonicalLocales(locales);
  // "default" is a common way to ask for the default, and names no language.
  const chosen = tags.length === 0 ? DEFAULT_LOCALE : tags.find((tag) => tag === "default" || dataFor(tag)?.[name]);
  if (chosen) return chosen === "default" ? DEFAULT_LOCALE : chosen;
  const setting = `"macp": {"locales": ["${new Intl.Locale(tags[0]).baseName}"]}`;
  throw new RangeError(`this plugin was built without the locale "${tags[0]}"; add ${setting} to its package.json`);
}

/**
 * Loads a locale's data for a class, and returns the locale's name in that data.
 * @param {ClassName} name
 * @param {string} tag
 */
function loadData(name, tag) {
  const { needs } = CLASSES[name];
  if (needs) loadData(needs, tag);
  const data = dataFor(tag)?.[name];
  if (!data) throw new RangeError(`a plugin's Intl.${name} has no data for the locale "${tag}"`);
  const [dataLocale, load] = data;
  load();
  return dataLocale;
}

/**
 * Copies options, including those that are inherited or have a getter.
 * @param {any} options
 * @returns {any}
 */
function ownOptions(options = {}) {
  if (options === null) throw new TypeError("the options cannot be null");
  const names = [];
  let object = Object(options);
  while (object && object !== Object.prototype) {
    names.push(...Object.getOwnPropertyNames(object));
    object = Object.getPrototypeOf(object);
  }
  return Object.fromEntries(names.map((name) => [name, options[name]]));
}

/**
 * Loads the patterns for a DateTimeFormat, and returns the options to make it with.
 * @param {any} Class FormatJS's own
 * @param {{ tag: string, locale: Intl.Locale, dataLocale: string }} chosen
 * @param {any} given
 */
function prepareDateFormat(Class, { tag, locale, dataLocale }, given) {
  const options = withDefaultFields(given, "any", "date");
  loadPatterns(dataLocale, locale, options);
  if (!isDateWithZone(options)) return options;
  // As it adds the zone, FormatJS would drop the date's leading zeros.
  const { day, month } = new Class(tag, { ...options, timeZoneName: undefined }).resolvedOptions();
  return { ...options, ...(day === "2-digit" && { day }), ...(month === "2-digit" && { month }) };
}

/**
 * Makes a formatter, and checks that it has what was asked for.
 * @param {ClassName} name
 * @param {any} Class FormatJS's own
 * @param {any[]} args
 * @param {Function} newTarget
 */
function construct(name, Class, [locales, anyOptions], newTarget) {
  const given = ownOptions(anyOptions);
  const tag = chooseLocale(name, locales);
  const locale = new Intl.Locale(tag);
  const dataLocale = loadData(name, tag);
  const isDate = name === "DateTimeFormat";
  const options = isDate ? prepareDateFormat(Class, { tag, locale, dataLocale }, given) : given;
  const formatter = Reflect.construct(Class, [tag, options], newTarget);

  const resolved = formatter.resolvedOptions();
  const numberingSystem = options.numberingSystem ?? locale.numberingSystem;
  if (numberingSystem && resolved.numberingSystem && resolved.numberingSystem !== numberingSystem) {
    throw new RangeError(`a plugin's Intl does not have the numbering system "${numberingSystem}"`);
  }
  if (isDate) {
    const dropped = fieldsOf(options).find((field) => resolved[field] === undefined);
    if (dropped) throw new RangeError(`a plugin's Intl cannot show ${dropped} with these options`);
    checkZoneNames(formatter, zoneNamesIn(dataLocale));
  }
  return formatter;
}

/**
 * Defines a class, behind the checks of `construct`.
 * @param {ClassName} name
 */
function defineClass(name) {
  const { needs, define: defineUnchecked } = CLASSES[name];
  // Reading a member of Intl loads it.
  void intl.Locale;
  if (needs) void intl[needs];
  defineUnchecked();
  const Class = intl[name];
  Class.supportedLocalesOf = (/** @type {any} */ locales) =>
    Intl.getCanonicalLocales(locales).filter((tag) => dataFor(tag)?.[name]);
  const checked = new Proxy(Class, {
    construct: (_, args, newTarget) => construct(name, Class, args, newTarget),
    apply: (_, _this, args) => construct(name, Class, args, Class),
  });
  define(intl, name, checked);
  define(Class.prototype, "constructor", checked);
  defineMethods(); // FormatJS has just replaced them with its own
}

/** @type {Map<string, { format(value: any): string }>} */
const formatters = new Map();

/**
 * Returns a formatter from the cache, since one takes far longer to make than to use.
 * @param {ClassName} name
 * @param {any} locales
 * @param {object} options
 */
function cachedFormatter(name, locales, options) {
  const key = JSON.stringify([name, String(locales ?? ""), options]);
  const formatter = formatters.get(key) ?? new intl[name](locales, options);
  if (formatters.size === CACHED_FORMATTERS) formatters.clear();
  formatters.set(key, formatter);
  return formatter;
}

/** Defines the toLocale…String methods of dates and numbers. */
function defineMethods() {
  const dateMethods = /** @type {const} */ ([
    ["toLocaleString", "any", "all"],
    ["toLocaleDateString", "date", "date"],
    ["toLocaleTimeString", "time", "time"],
  ]);
  for (const [method, required, defaults] of dateMethods) {
    define(
      Date.prototype,
      method,
      /** @this {Date} @param {any} locales */ function (locales, options = {}) {
        if (Number.isNaN(this.getTime())) return "Invalid Date";
        return cachedFormatter(
          "DateTimeFormat",
          locales,
          withDefaultFields(ownOptions(options), required, defaults),
        ).format(this);
      },
    );
  }
  for (const prototype of [Number.prototype, BigInt.prototype]) {
    define(
      prototype,
      "toLocaleString",
      /** @this {number} @param {any} locales */ function (locales, options = {}) {
        return cachedFormatter("NumberFormat", locales, ownOptions(options)).format(this.valueOf());
      },
    );
  }
}

/**
 * Gives Intl members that `load` defines when one of them is first read.
 * @param {string[]} names
 * @param {() => void} load
 */
function defineLazily(names, load) {
  for (const name of names) {
    Object.defineProperty(intl, name, {
      configurable: true,
      get() {
        // FormatJS reads these members as it loads, which would call this getter again.
        for (const other of names) delete intl[other];
        load();
        return intl[name];
      },
      set(value) {
        define(intl, name, value);
      },
    });
  }
}

/**
 * Defines Intl and the methods that go with it. The build calls it.
 * @param {typeof bundled} locales
 */
export function install(locales) {
  bundled = locales;
  define(globalThis, "Intl", intl);
  defineLazily(["Locale", "getCanonicalLocales"], defineLocale);
  for (const name of /** @type {ClassName[]} */ (Object.keys(CLASSES))) defineLazily([name], () => defineClass(name));
  defineMethods();
}
