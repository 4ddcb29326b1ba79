export const priorities = ["info", "advisory", "steering", "interrupt"];

const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const timeFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dateFormat = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

/** @param {number} n */
export const number = (n) => numberFormat.format(n);

/**
 * @param {number} n
 * @param {string} one
 * @param {string} [many]
 */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${number(n / 1024 ** power)} ${["bytes", "KB", "MB", "GB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const units = /** @type {const} */ ([
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
    ["s", 1000],
  ]);
  const [unit, size] = units.find(([, least]) => ms >= least) ?? ["ms", 1];
  return `${number(ms / size)} ${unit}`;
}

/**
 * Formats a time, with its date unless it is today. Invalid text is returned as it is, since another program may have
 * stored anything.
 * @param {string} text
 */
export function timestamp(text) {
  const date = new Date(text);
  if (Number.isNaN(date.getTime())) return text;
  const isToday = date.toDateString() === new Date().toDateString();
  return (isToday ? timeFormat : dateFormat).format(date);
}

/**
 * @param {string} text
 * @param {number} length
 */
export const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text);
