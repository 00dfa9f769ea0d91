// Users' text, made safe to read and to edit.

import { span } from "./dom.js";

// These would be invisible, or would reorder the text around them. The joiners
// stay, as emoji and several scripts need them.
const unseen = /((?:(?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+)/u;

/** @param {string} character */
const escaped = (character) => (character === "\r" ? "\\r" : `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** @param {string} text */
export const visibly = (text) =>
  text.split(unseen).map((part, i) => (i % 2 ? span("escape", [...part].map(escaped).join("")) : part));

const briefLength = 300;

/**
 * The start of a text that may be too long for a table.
 * @param {string} text
 */
export const briefly = (text) => visibly(text.length > briefLength ? `${text.slice(0, briefLength)}…` : text);

/**
 * Returns a way to read a field. A field changes the line ends in what it is
 * given, so one that has not been edited reads as the text that it began with.
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 * @param {string} text
 */
export function holding(control, text) {
  control.value = text;
  const shown = control.value;
  return () => (control.value === shown ? text : control.value);
}
