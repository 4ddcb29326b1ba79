// FormatJS has one set of names for a zone's whole history, and swaps Ireland's two. A name
// stands for an offset, so at times when the zone had another offset, this module shows the offset instead.

/** @typedef {{ long?: string[], short?: string[] }} Names each list has the standard name, then the daylight one */

const HOUR = 3600;

/**
 * Each zone is its name, and then "start,abbreviation,offset,daylight" for each period, with "|" between.
 * A period's offset is a position in `offsets`, which has seconds in base 36.
 */
let packed = { zones: /** @type {string[]} */ ([]), offsets: "" };

/**
 * Stores FormatJS's packed zones, which are far cheaper to search than to unpack.
 * @param {typeof packed} data
 */
export function storeZones(data) {
  packed = data;
}

/** @param {Names} [names] */
const standardName = (names) => (names?.long ?? names?.short)?.[0];

/**
 * Returns the offset in seconds that a standard name stands for. A zone that has changed its offset keeps its former
 * name in the data, so the zones with one name may differ now. Of their present offsets, this picks the one that the
 * most of them have had at any time.
 * @param {Record<string, Names>} namesByZone
 * @param {string} name
 */
function offsetOfName(namesByZone, name) {
  const zones = packed.zones
    .filter((zone) => standardName(namesByZone[zone.slice(0, zone.indexOf("|"))]) === name)
    .map((zone) => `${zone}|`);
  const latest = zones.map((zone) => {
    const end = zone.lastIndexOf(",0|");
    return zone.slice(zone.lastIndexOf(",", end - 1) + 1, end);
  });
  const everHad = (/** @type {string} */ position) => zones.filter((zone) => zone.includes(`,${position},0|`)).length;
  const haveNow = (/** @type {string} */ position) => latest.filter((other) => other === position).length;
  const [position] = [...new Set(latest)].sort((a, b) => everHad(b) - everHad(a) || haveNow(b) - haveNow(a));
  return position === undefined ? undefined : parseInt(packed.offsets.split("|")[Number(position)], 36);
}

/** @param {Intl.DateTimeFormatPart[]} parts */
const zoneNameIn = (parts) => parts.find(({ type }) => type === "timeZoneName")?.value ?? "";

/**
 * Returns the style in which a formatter shows the zone, or "".
 * @param {Intl.ResolvedDateTimeFormatOptions} options
 */
function zoneStyleOf({ timeZoneName, timeStyle }) {
  if (timeZoneName) return timeZoneName;
  if (timeStyle === "full") return "long";
  return timeStyle === "long" ? "short" : "";
}

/**
 * Makes a formatter show a zone's name only for times when the name is correct, and the offset otherwise.
 * @param {Intl.DateTimeFormat} formatter
 * @param {Record<string, Names>} namesByZone those of its locale
 */
export function checkZoneNames(formatter, namesByZone) {
  const options = formatter.resolvedOptions();
  const { locale, timeZone, numberingSystem } = options;
  const style = zoneStyleOf(options);
  const names = namesByZone[timeZone];
  const name = standardName(names);
  const namedOffset =
    name && ["short", "long", "longGeneric"].includes(style) ? offsetOfName(namesByZone, name) : undefined;
  if (namedOffset === undefined) return;

  const inEnglish = new Intl.DateTimeFormat("en-US", { timeZone, hour: "numeric", timeZoneName: "longOffset" });
  const asOffset = new Intl.DateTimeFormat(locale, {
    timeZone,
    numberingSystem,
    hour: "numeric",
    timeZoneName: style === "short" ? "shortOffset" : "longOffset",
  });
  const standard = [names.long?.[0], names.short?.[0]];

  /**
   * @param {string} shown
   * @param {Date | number} date
   */
  const isCorrect = (shown, date) => {
    const [, sign, hours = 0, minutes = 0] =
      /([+-])(\d\d):(\d\d)/.exec(zoneNameIn(inEnglish.formatToParts(date))) ?? [];
    const ahead = (sign === "-" ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * 60) - namedOffset;
    const isDaylight = ahead > 0 && ahead <= HOUR;
    if (style === "longGeneric") return ahead === 0 || isDaylight;
    return standard.includes(shown) ? ahead === 0 : isDaylight;
  };
  const unchecked = formatter.formatToParts.bind(formatter);
  /** @param {Date | number} [date] */
  const formatToParts = (date = Date.now()) =>
    unchecked(date).map((part) => {
      if (part.type !== "timeZoneName" || isCorrect(part.value, date)) return part;
      return { ...part, value: zoneNameIn(asOffset.formatToParts(date)) };
    });
  /** @param {Date | number} [date] */
  const format = (date) =>
    formatToParts(date)
      .map(({ value }) => value)
      .join("");
  Object.defineProperties(formatter, {
    formatToParts: { value: formatToParts, configurable: true },
    format: { value: format, configurable: true },
  });
}
