// FormatJS's classes and data, each evaluated when it is first used. With `require`, unlike
// `import`, the bundler defers the evaluation.

import { defineDateTimeFormat } from "./dates.js";

/** @typedef {"PluralRules" | "NumberFormat" | "ListFormat" | "RelativeTimeFormat" | "DateTimeFormat"} ClassName */

/** @type {Record<ClassName, { needs?: ClassName, define: () => void }>} */
export const CLASSES = {
  PluralRules: { define: () => require("@formatjs/intl-pluralrules/polyfill-force.js") },
  NumberFormat: { needs: "PluralRules", define: () => require("@formatjs/intl-numberformat/polyfill-force.js") },
  ListFormat: { define: () => require("@formatjs/intl-listformat/polyfill-force.js") },
  RelativeTimeFormat: {
    needs: "NumberFormat",
    define: () => require("@formatjs/intl-relativetimeformat/polyfill-force.js"),
  },
  DateTimeFormat: { needs: "NumberFormat", define: defineDateTimeFormat },
};

/** Defines Intl.getCanonicalLocales and Intl.Locale, which every class needs. */
export function defineLocale() {
  require("@formatjs/intl-getcanonicallocales/polyfill-force.js");
  require("@formatjs/intl-locale/polyfill-force.js");
  // These would list what a plugin has, and not what the locale uses.
  for (const name of ["getCalendars", "getCollations", "getNumberingSystems", "getTimeZones"]) {
    Reflect.deleteProperty(Intl.Locale.prototype, name);
  }
}
