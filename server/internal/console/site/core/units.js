// Durations as people type them, and as the command line takes them: 90s, 1h30m, 7d.

export const microsPerSecond = 1_000_000;

/** @type {Record<string, number>} In microseconds, largest first. */
const unitSizes = {
  d: 86_400 * microsPerSecond,
  h: 3600 * microsPerSecond,
  m: 60 * microsPerSecond,
  s: microsPerSecond,
  ms: 1000,
};

const term = /(\d+(?:\.\d+)?) *(ms|[dhms]) */g;

/**
 * Only 0 may lack a unit, since a bare 90 could mean seconds or days.
 * @param {string} text Not empty.
 * @returns {number | undefined} Microseconds, or undefined if the text is no duration.
 */
export function parseDuration(text) {
  if (text === "0") return 0;
  if (text.replace(term, "") !== "") return undefined;
  let micros = 0;
  for (const [, amount, unit] of text.matchAll(term)) micros += Number(amount) * unitSizes[unit];
  return Math.round(micros);
}

/**
 * Writes what parseDuration reads back exactly.
 * @param {number} micros
 */
export function spellDuration(micros) {
  let text = "";
  let rest = micros;
  for (const [unit, size] of Object.entries(unitSizes)) {
    const amount = unit === "ms" ? rest / size : Math.floor(rest / size);
    if (amount > 0) text += `${amount}${unit}`;
    rest %= size;
  }
  return text || "0";
}
