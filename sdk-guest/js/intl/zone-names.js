// FormatJS has one set of names for a zone's whole history, and swaps Ireland's two. A name
// stands for an offset, so where the zone had another offset, the offset is shown in its place.

/** @typedef {{ long?: string[], short?: string[] }} Names each list has the standard name, then the daylight one */

const HOUR = 3600;

/**
 * Each zone's latest standard offset, in seconds.
 * @type {Map<string, number>}
 */
const standardOffsets = new Map();

/**
 * Notes a zone's standard offset, without unpacking its history.
 * @param {string} packed its name, and then "start,abbreviation,offset,daylight" for each period
 * @param {string[]} offsets in base 36
 */
export function noteStandardOffset(packed, offsets) {
  const end = `${packed}|`.lastIndexOf(",0|");
  const offset = offsets[Number(packed.slice(packed.lastIndexOf(",", end - 1) + 1, end))];
  standardOffsets.set(packed.slice(0, packed.indexOf("|")), parseInt(offset, 36));
}

/** @param {Names} [names] */
const standardName = (names) => (names?.long ?? names?.short)?.[0];

/** The offset that a standard name stands for is that of most zones which have the name. @param {Record<string, Names>} namesByZone @param {string} name */
function offsetOfName(namesByZone, name) {
  const zones = [...standardOffsets.keys()].filter((zone) => standardName(namesByZone[zone]) === name);
  const groups = [...Map.groupBy(zones, (zone) => standardOffsets.get(zone))];
  return groups.sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
}

/** @param {Intl.DateTimeFormatPart[]} parts */
const zoneNameIn = (parts) => parts.find(({ type }) => type === "timeZoneName")?.value ?? "";

/**
 * Has a formatter show a zone's name only at the moments when that name is true.
 * @param {Intl.DateTimeFormat} formatter
 * @param {Record<string, Names>} namesByZone those of its locale
 */
export function checkZoneNames(formatter, namesByZone) {
  const { locale, timeZone, timeZoneName, timeStyle, numberingSystem } = formatter.resolvedOptions();
  const style = timeZoneName ?? (timeStyle === "full" ? "long" : timeStyle === "long" ? "short" : "");
  const names = namesByZone[timeZone];
  const name = standardName(names);
  const namedOffset = name && ["short", "long", "longGeneric"].includes(style) ? offsetOfName(namesByZone, name) : undefined;
  if (namedOffset === undefined) return;

  const inEnglish = new Intl.DateTimeFormat("en-US", { timeZone, hour: "numeric", timeZoneName: "longOffset" });
  const asOffset = new Intl.DateTimeFormat(locale, { timeZone, numberingSystem, hour: "numeric", timeZoneName: style === "short" ? "shortOffset" : "longOffset" });
  const standard = [names.long?.[0], names.short?.[0]];

  /** @param {string} shown @param {Date | number} date */
  const isTrue = (shown, date) => {
    const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):(\d\d)/.exec(zoneNameIn(inEnglish.formatToParts(date))) ?? [];
    const ahead = (sign === "-" ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * 60) - namedOffset;
    const isDaylight = ahead > 0 && ahead <= HOUR;
    if (style === "longGeneric") return ahead === 0 || isDaylight;
    return standard.includes(shown) ? ahead === 0 : isDaylight;
  };
  const unchecked = formatter.formatToParts.bind(formatter);
  /** @param {Date | number} [date] */
  const formatToParts = (date = Date.now()) =>
    unchecked(date).map((part) => (part.type !== "timeZoneName" || isTrue(part.value, date) ? part : { ...part, value: zoneNameIn(asOffset.formatToParts(date)) }));
  /** @param {Date | number} [date] */
  const format = (date) => formatToParts(date).map(({ value }) => value).join("");
  Object.defineProperties(formatter, { formatToParts: { value: formatToParts, configurable: true }, format: { value: format, configurable: true } });
}
