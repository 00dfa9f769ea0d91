// A card with a table that is read a page at a time.

import { box, button, card, cell, el, fill, table } from "../core/dom.js";
import { count, relative, utc } from "../core/format.js";
import { serverTime } from "../core/session.js";
import { pager } from "./pager.js";

/** @import { Child } from "../core/dom.js" */

export const pageSize = 50;

/**
 * @param {string} title
 * @param {HTMLElement[]} headings
 * @param {Child[]} tools
 * @param {() => Promise<void>} load Reads the page that follows `after`, and calls `show`.
 */
export function listing(title, headings, tools, load) {
  /** @type {string[]} */
  const cursors = [];
  const [body, outcome, footer] = [el("tbody"), box(""), box("footer")];
  const rowsShown = table(title, headings, body);
  return {
    element: card(title, tools, rowsShown, outcome, footer),
    after: () => cursors.at(-1),
    restart() {
      cursors.length = 0;
      return load();
    },
    /**
     * @param {HTMLElement[]} rows
     * @param {string | undefined} next
     * @param {HTMLElement} nothing Takes the place of no rows.
     * @param {Child} [note]
     */
    show(rows, next, nothing, note) {
      rowsShown.hidden = rows.length === 0;
      fill(body, ...rows);
      fill(outcome, rows.length === 0 && nothing);
      fill(footer, note, pager(cursors, next, load));
    },
  };
}

/** @param {Child[]} cells */
export const row = (...cells) => el("tr", {}, ...cells);

/** @param {number} value */
export const numberCell = (value) => cell(value ? "number" : "number zero", count(value));

/**
 * How long ago, or how far ahead.
 * @param {string} time
 */
export const when = (time) => el("time", { dateTime: time, title: utc(time) }, relative(time, serverTime()));

/**
 * Returns a maker of buttons whose actions resolve to whether anything may have changed.
 * @param {() => unknown} refresh
 * @returns {(label: string, action: () => Promise<boolean>, style?: string, subject?: string) => HTMLElement}
 *   A subject tells a screen reader which row the button is for.
 */
export const controls = (refresh) => (label, action, style, subject) =>
  Object.assign(
    button(label, async () => (await action()) && refresh(), style),
    { ariaLabel: subject ? `${label} ${subject}` : null },
  );
