// Uses of Intl. A guest must give the same answer to each as Node does. The
// entries are ones on which recent versions of CLDR agree.

import { DateTime, Duration, Info } from "luxon";

const moment = new Date("2026-03-01T23:30:05.123Z");
// The build finds these here. package.json lists the last one.
const LOCALES = ["en-US", "en-GB", "de-DE", "de-AT", "ja-JP", "ar-EG", "zh-TW", ["f", "r"].join("")];
const ZONES = [
  "UTC",
  "Asia/Tokyo",
  "America/New_York",
  "europe/london",
  "Asia/Kathmandu",
  "Australia/Lord_Howe",
  "Pacific/Apia",
  "Etc/GMT+5",
  "+05:30",
];
const MOMENTS = [
  "1975-06-01T12:00Z",
  "2011-12-30T10:00Z",
  "2026-03-08T06:59:59Z",
  "2026-03-08T07:00Z",
  "2026-10-25T01:00Z",
  "2070-07-01T00:00Z",
];
const DATE_OPTIONS = [
  {},
  { dateStyle: "long" },
  { dateStyle: "short", timeStyle: "short" },
  { month: "long" },
  { weekday: "long" },
  { year: "numeric", month: "2-digit", day: "2-digit" },
  { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "numeric" },
  { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3, hour12: false },
  { hour: "numeric", minute: "numeric", timeZoneName: "short" },
  { timeZoneName: "longOffset" },
];
const NUMBER_OPTIONS = [
  {},
  { style: "currency", currency: "USD" },
  { style: "currency", currency: "JPY", currencyDisplay: "name" },
  { style: "percent", maximumFractionDigits: 1 },
  { style: "unit", unit: "hour", unitDisplay: "long" },
  { notation: "compact" },
  { maximumSignificantDigits: 2, signDisplay: "always", numberingSystem: "deva" },
];

const inEachLocale = (fn) => Object.fromEntries(LOCALES.map((locale) => [locale, fn(locale)]));
const timeZone = "Asia/Tokyo";

export const cases = {
  dates: () =>
    inEachLocale((locale) =>
      DATE_OPTIONS.map((options) => new Intl.DateTimeFormat(locale, { timeZone, ...options }).format(moment)),
    ),
  methods: () =>
    inEachLocale((locale) => [
      moment.toLocaleString(locale, { timeZone }),
      moment.toLocaleDateString(locale),
      moment.toLocaleTimeString(locale),
      [1234.5, null, 10n ** 20n].toLocaleString(locale),
    ]),
  defaults: () => [
    moment.toLocaleString(),
    moment.toLocaleString("default", { month: "long" }),
    moment.toLocaleDateString([], { hour: "numeric" }),
    new Date(NaN).toLocaleString(),
    (1234.5).toLocaleString(),
    (1234.5).toLocaleString("es"),
  ],
  zones: () =>
    ZONES.map((zone) =>
      MOMENTS.map((text) => new Date(text).toLocaleString("en-US", { timeZone: zone, timeZoneName: "shortOffset" })),
    ),
  zoneNames: () =>
    [
      ["Asia/Amman", "2026-01-15"],
      ["Europe/Istanbul", "2026-07-15"],
      ["America/New_York", "2026-01-15"],
      ["US/Eastern", "2026-07-15"],
      ["Europe/Berlin", "2070-07-15"],
      ["Australia/Lord_Howe", "2026-01-15"],
      ["Asia/Kolkata", "2026-01-15"],
      ["Europe/London", "2026-07-15"],
      ["UTC", "2026-07-15"],
      ["America/Santiago", "2026-07-15"],
      ["America/Punta_Arenas", "2026-07-15"],
      ["Pacific/Bougainville", "2026-07-15"],
    ].map(([zone, day]) => new Date(day).toLocaleTimeString("en-US", { timeZone: zone, timeZoneName: "long" })),
  // Node names these otherwise, so only what must not be said is compared.
  swappedZoneNames: () =>
    [
      ["2026-01-15", /Irish/],
      ["2026-07-15", /Greenwich|GMT$/],
    ].map(([day, wrong]) =>
      ["long", "full"].map((timeStyle) =>
        wrong.test(new Date(day).toLocaleTimeString("en-GB", { timeZone: "Europe/Dublin", timeStyle })),
      ),
    ),
  inheritedOptions: () => [
    moment.toLocaleString("en-US", Object.create({ timeZone })),
    new Intl.DateTimeFormat(
      "en-US",
      new (class {
        get timeZone() {
          return timeZone;
        }
      })(),
    ).format(moment),
    ["USD", "EUR"].map((currency) => (1).toLocaleString("en-US", Object.create({ style: "currency", currency }))),
  ],
  numbers: () =>
    inEachLocale((locale) =>
      NUMBER_OPTIONS.map((options) => [1, 1.005, -1234567.891].map((number) => number.toLocaleString(locale, options))),
    ),
  parts: () => [
    Intl.DateTimeFormat("de-DE", { timeZone, dateStyle: "full", timeStyle: "long" }).formatToParts(moment),
    new Intl.NumberFormat("de-DE", { style: "currency", currency: "EUR" }).formatToParts(-1234.5),
  ],
  resolved: () => [
    new Intl.DateTimeFormat().resolvedOptions(),
    new Intl.DateTimeFormat("en-GB-u-hc-h12", { timeZone: "asia/tokyo", timeStyle: "short" }).resolvedOptions(),
    new Intl.NumberFormat("ar-EG", { style: "currency", currency: "KWD" }).resolvedOptions(),
    new Intl.NumberFormat() instanceof Intl.NumberFormat,
  ],
  words: () =>
    inEachLocale((locale) => [
      new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(-1, "day"),
      new Intl.PluralRules(locale).select(2),
      new Intl.ListFormat(locale).format(["a", "b"]),
    ]),
  luxon() {
    const start = DateTime.fromJSDate(moment);
    const newYork = start.setZone("America/New_York");
    return [
      ZONES.slice(0, -1).map((zone) => start.setZone(zone).toISO()),
      [
        newYork.plus({ days: 7 }).toISO(),
        newYork.offsetNameShort,
        newYork.offsetNameLong,
        newYork.isInDST,
        start.setZone("Mars/Olympus").invalidReason,
      ],
      DateTime.fromISO("2026-03-08T02:30", { zone: "America/New_York" }).toUTC().toISO(),
      [
        newYork.setLocale("de").toFormat("cccc, d. LLLL yyyy"),
        newYork.toLocaleString(DateTime.DATETIME_FULL),
        Info.months("long", { locale: "de" }),
      ],
      [
        DateTime.fromFormat("1 März 2026", "d LLLL yyyy", { locale: "de" }).toISODate(),
        newYork.setLocale("de").toRelative({ base: start.plus({ days: 3 }) }),
      ],
      Duration.fromObject({ hours: 2, minutes: 1 }).toHuman(),
    ];
  },
};

/** What a guest must refuse. */
export const refused = {
  absentLocale: () => moment.toLocaleDateString(["p", "l"].join("")),
  absentRegion: () => (1234.5).toLocaleString(["de", "CH"].join("-")),
  absentZone: () => moment.toLocaleString("en-US", { timeZone: "Mars/Olympus" }),
  calendar: () => moment.toLocaleDateString("ja-JP-u-ca-japanese"),
  calendarOption: () => new Intl.DateTimeFormat("en-US", { calendar: "hebrew" }),
  regionalCalendar: () => moment.toLocaleDateString("th-TH"),
  numberingSystem: () => (1).toLocaleString("en-US", { numberingSystem: "roman" }),
  fields: () => moment.toLocaleDateString("en-US", { year: "numeric", weekday: "long" }),
  range: () => new Intl.DateTimeFormat().formatRange(moment, moment),
  collator: () => new Intl.Collator(),
};
