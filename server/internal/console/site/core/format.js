// Numbers, sizes and times, for people.

/** @import { Stats } from "./shapes.js" */

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => brief.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun, plural = noun + "s") => `${count(n)} ${n === 1 ? noun : plural}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${Number((n / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @type {[string, number][]} */
const timeUnits = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/**
 * Gives the two largest units, such as "3h 5m".
 * @param {number} seconds
 */
export function duration(seconds) {
  const first = timeUnits.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  const [[name, size], smaller] = timeUnits.slice(first);
  const rest = smaller ? Math.floor((seconds % size) / smaller[1]) : 0;
  return `${Math.floor(seconds / size)}${name}${rest ? ` ${rest}${smaller[0]}` : ""}`;
}

/**
 * Both times are the server's, so a wrong clock in the browser does no harm.
 * @param {string} from
 * @param {string} to
 */
export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

/** @param {Stats} stats */
export const oldestAge = (stats) => (stats.oldestVisibleAt ? secondsBetween(stats.oldestVisibleAt, stats.sampledAt) : 0);

/**
 * @param {string} time
 * @param {string} now
 */
export function relative(time, now) {
  const seconds = secondsBetween(time, now);
  return seconds > -1 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

/** @param {string} time */
export const utc = (time) => `${time.slice(0, 19).replace("T", " ")} UTC`;

/**
 * What to show of something that was thrown.
 * @param {unknown} error
 */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));
