// Feeds FormatJS's DateTimeFormat no more data than a formatter needs. Given all
// of it, the engine spends seconds on a locale's 2,000 patterns and on every
// zone's history, in each instance.

import { storeZones } from "./zone-names.js";

/** @typedef {Intl.DateTimeFormatOptions & Record<string, unknown>} Options */

/**
 * The letters that stand for each field in a pattern's skeleton.
 * @type {Record<string, RegExp>}
 */
const FIELD_LETTERS = {
  era: /G/,
  year: /y/,
  month: /[ML]/,
  weekday: /[Ec]/,
  day: /d/,
  dayPeriod: /B/,
  hour: /[hHkK]/,
  minute: /m/,
  second: /s/,
  fractionalSecondDigits: /S/,
  timeZoneName: /[zvO]/,
};
const FIELDS = Object.keys(FIELD_LETTERS);
const DATE_FIELDS = ["weekday", "year", "month", "day"];
const TIME_FIELDS = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"];

/** Regions whose usual calendar is not the Gregorian, which is the only calendar that a plugin has. */
const REGIONAL_CALENDARS = new Map(Object.entries({ AF: "persian", IR: "persian", TH: "buddhist" }));

/** @type {(data: unknown) => void} */
let addLocaleData;
/**
 * The data of each locale, by the name of its file. The patterns are grouped by their fields.
 * @type {Record<string, { data: any, patterns: Map<number, [skeleton: string, pattern: string][]> }>}
 */
const dataByLocale = {};

/** Defines Intl.DateTimeFormat, and takes over the loading of its data. */
export function defineDateTimeFormat() {
  require("@formatjs/intl-datetimeformat/polyfill-force.js");
  const DateTimeFormat = /** @type {any} */ (Intl.DateTimeFormat);
  addLocaleData = DateTimeFormat.__addLocaleData;
  DateTimeFormat.__addLocaleData = storeLocaleData;
  DateTimeFormat.__addTZData = lazyZoneAdder(DateTimeFormat);
  require("@formatjs/intl-datetimeformat/add-all-tz.js");
  for (const name of ["formatRange", "formatRangeToParts"]) {
    DateTimeFormat.prototype[name] = () => {
      throw new TypeError(`a plugin's Intl.DateTimeFormat has no ${name}; format each end`);
    };
  }
}

/**
 * Corrects a pattern to match Node, which writes an ordinary space where CLDR has a narrow one, as before "AM".
 * Some Chinese patterns have their zone after the brackets that it belongs in.
 * @param {string} pattern
 */
const fixPattern = (pattern) => pattern.replaceAll("\u202f", " ").replace(/\[\] (\w+)/, "[$1]");

/** @param {{ locale: string, data: any }} entry */
function storeLocaleData({ locale, data }) {
  const patterns = Map.groupBy(Object.entries(data.formats.gregory), ([skeleton]) => maskOfSkeleton(skeleton));
  for (const styles of [data.dateFormat, data.timeFormat, data.dateTimeFormat, data.dateTimeFormatAtTime]) {
    for (const style in styles) styles[style] = fixPattern(styles[style]);
  }
  const intervalFormats = { intervalFormatFallback: data.intervalFormats.intervalFormatFallback };
  const kept = {
    ...data,
    ca: ["gregory"],
    formats: {},
    calendarData: {},
    intervalFormats,
    intervalFormatTemplates: undefined,
  };
  dataByLocale[locale] = { data: kept, patterns };
}

/**
 * Returns the names of each zone in a locale whose data is loaded.
 * @param {string} dataLocale
 */
export const zoneNamesIn = (dataLocale) => dataByLocale[dataLocale].data.timeZoneName;

/**
 * Makes an `__addTZData` that unpacks a zone's history when it is first read.
 * @param {any} DateTimeFormat
 */
function lazyZoneAdder(DateTimeFormat) {
  const { __addTZData: addZones, tzData: zones } = DateTimeFormat;
  return (/** @type {{ zones: string[], offsets: string }} */ data) => {
    storeZones(data);
    for (const packed of data.zones) {
      const name = packed.slice(0, packed.indexOf("|"));
      const unpack = () => {
        addZones({ ...data, zones: [packed] });
        const history = DateTimeFormat.tzData[name];
        DateTimeFormat.tzData = Object.defineProperty(zones, name, { value: history });
        return history;
      };
      Object.defineProperty(zones, name, { get: unpack, enumerable: true, configurable: true });
    }
  };
}

/**
 * Adds the fields that a method shows when the options name none.
 * @param {Options} options
 * @param {"date" | "time" | "any"} required the options that replace the defaults
 * @param {"date" | "time" | "all"} defaults
 * @returns {Options}
 */
export function withDefaultFields(options, required, defaults) {
  if ((required === "date" && options.timeStyle) || (required === "time" && options.dateStyle)) {
    throw new TypeError(
      `a ${required} alone cannot be formatted with ${required === "date" ? "timeStyle" : "dateStyle"}`,
    );
  }
  const deciding = { date: DATE_FIELDS, time: TIME_FIELDS, any: [...DATE_FIELDS, ...TIME_FIELDS] }[required];
  if ([...deciding, "dateStyle", "timeStyle"].some((field) => options[field] !== undefined)) return options;
  return {
    ...options,
    ...(defaults !== "time" && { year: "numeric", month: "numeric", day: "numeric" }),
    ...(defaults !== "date" && { hour: "numeric", minute: "numeric", second: "numeric" }),
  };
}

/**
 * Returns the fields that the options ask for.
 * @param {Options} options
 */
export const fieldsOf = (options) => FIELDS.filter((field) => options[field] !== undefined);

/**
 * Encodes a set of fields, with one bit for each.
 * @param {string[]} fields
 */
const maskOf = (fields) => fields.reduce((mask, field) => mask | (1 << FIELDS.indexOf(field)), 0);

/** @type {Map<string, number>} */
const masksOfWords = new Map();

/**
 * Returns the mask of a skeleton's fields. It caches by word, since thousands of skeletons share a few words.
 * @param {string} skeleton
 */
function maskOfSkeleton(skeleton) {
  const unquoted = skeleton.includes("'") ? skeleton.replace(/'[^']*'/g, "") : skeleton;
  let mask = 0;
  for (const word of unquoted.split(" ")) {
    if (!masksOfWords.has(word)) {
      masksOfWords.set(word, maskOf(FIELDS.filter((field) => FIELD_LETTERS[field].test(word))));
    }
    mask |= Number(masksOfWords.get(word));
  }
  return mask;
}

/**
 * Reports whether the options ask for a zone and no time. FormatJS has no pattern for that, and appends the zone.
 * @param {Options} options
 */
export const isDateWithZone = (options) =>
  options.timeZoneName !== undefined && TIME_FIELDS.every((field) => options[field] === undefined);

/**
 * Returns the sets of fields whose patterns can serve the options.
 * @param {Options} options
 */
function fieldSetsFor(options) {
  // A style has its own pattern, unless its clock is changed.
  if (options.dateStyle || options.timeStyle) {
    return [
      ["hour", "minute"],
      ["hour", "minute", "second"],
      ["hour", "minute", "second", "timeZoneName"],
    ];
  }
  const addedByFormatJS = [isDateWithZone(options) && "timeZoneName", options.second && "fractionalSecondDigits"];
  return [fieldsOf(options).filter((field) => !addedByFormatJS.includes(field))];
}

/**
 * Gives FormatJS those of a locale's patterns that have just the fields asked for.
 * A formatter keeps the pattern that it picks, so the next call may replace them.
 * @param {string} dataLocale
 * @param {Intl.Locale} locale
 * @param {Options} options with its default fields
 */
export function loadPatterns(dataLocale, locale, options) {
  const calendar =
    options.calendar ?? locale.calendar ?? REGIONAL_CALENDARS.get(String(locale.maximize().region)) ?? "gregory";
  if (calendar !== "gregory") {
    throw new RangeError(`a plugin's Intl does not have the calendar "${calendar}"; ask for the calendar "gregory"`);
  }
  const { data, patterns } = dataByLocale[dataLocale];
  const matching = fieldSetsFor(options).flatMap((fields) => patterns.get(maskOf(fields)) ?? []);
  if (matching.length === 0) {
    throw new RangeError(
      `a plugin's Intl has no pattern for just ${fieldsOf(options).join(", ")}; ask for more fields, or format them apart`,
    );
  }
  const gregory = Object.fromEntries(matching.map(([skeleton, pattern]) => [skeleton, fixPattern(pattern)]));
  addLocaleData({ locale: dataLocale, data: { ...data, formats: { gregory } } });
}
