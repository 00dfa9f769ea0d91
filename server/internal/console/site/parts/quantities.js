// Fields for numbers and durations. They are text fields, because a browser's
// number field drops the letters that are typed into it, and so turns 90d into 90.

import { microsPerSecond, parseDuration, spellDuration } from "../core/units.js";
import { field, input } from "./dialog.js";

/**
 * @typedef {object} Options
 * @property {number} [value] What the field starts with. It cannot be emptied then, unless it is optional.
 * @property {boolean} [optional]
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {boolean} [disabled]
 */

/**
 * @typedef {object} Quantity
 * @property {HTMLElement} element
 * @property {() => boolean} edited
 * @property {() => number} read Gives 0 for an empty field, and throws an Error that names a field it cannot read.
 */

const maxDurationMicros = 36_500 * 86_400 * microsPerSecond;

/**
 * @param {string} name
 * @param {string} label
 * @param {Options} options
 * @param {(value: number) => string} spell
 * @param {(text: string) => number} parse
 * @returns {Quantity}
 */
function quantityField(name, label, { value, optional, hint, placeholder = "", disabled = false }, spell, parse) {
  const defaultValue = value === undefined ? "" : spell(value);
  const control = input(name, { defaultValue, required: value !== undefined && !optional, placeholder, disabled, maxLength: 40 });
  return {
    element: field(label, control, hint),
    edited: () => control.value.trim() !== defaultValue,
    read() {
      const text = control.value.trim();
      if (text === "" && !control.required) return 0;
      try {
        if (text === "") throw new Error(`${label} needs a value.`);
        return parse(text);
      } catch (error) {
        control.focus();
        throw error;
      }
    },
  };
}

/**
 * A whole number.
 * @param {string} name
 * @param {string} label
 * @param {Options} options
 */
export const numberField = (name, label, options = {}) =>
  quantityField(name, label, options, String, (text) => {
    if (!/^\d{1,15}$/.test(text)) throw new Error(`${label}: “${text}” is not a whole number.`);
    return Number(text);
  });

/**
 * @param {string} label
 * @param {string} text
 */
function readMicros(label, text) {
  const micros = parseDuration(text);
  if (micros === undefined) throw new Error(`${label}: “${text}” is not a duration. Give a unit, as in 90s, 15m, 1h30m or 7d.`);
  if (micros > maxDurationMicros) throw new Error(`${label} must be at most 36500d.`);
  return micros;
}

/**
 * A duration whose value is in microseconds.
 * @param {string} name
 * @param {string} label
 * @param {Options} options
 */
export const microsField = (name, label, options = {}) =>
  quantityField(name, label, options, spellDuration, (text) => readMicros(label, text));

/** @param {number} seconds */
export const spellSeconds = (seconds) => spellDuration(seconds * microsPerSecond);

/**
 * A duration whose value is in whole seconds.
 * @param {string} name
 * @param {string} label
 * @param {Options} options
 */
export const secondsField = (name, label, options = {}) =>
  quantityField(name, label, options, spellSeconds, (text) => {
    const seconds = readMicros(label, text) / microsPerSecond;
    if (!Number.isInteger(seconds)) throw new Error(`${label} must be whole seconds.`);
    return seconds;
  });
