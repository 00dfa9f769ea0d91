// Previous and Next, over a listing that can only go forwards.

import { box, button } from "../core/dom.js";

/**
 * @param {string[]} cursors Where each page so far began, the current one last. The pager changes it.
 * @param {string | undefined} next
 * @param {() => unknown} load
 */
export function pager(cursors, next, load) {
  const depth = cursors.length;
  const turn = (/** @type {string} */ label, /** @type {boolean} */ disabled, /** @type {() => unknown} */ move) => {
    const control = button(label, () => {
      if (cursors.length !== depth) return; // The last press has yet to load.
      move();
      load();
      document.querySelector(".scrolls")?.parentElement?.scrollIntoView();
    });
    return Object.assign(control, { disabled });
  };
  return (
    (depth > 0 || !!next) &&
    box(
      "actions",
      turn("Previous", depth === 0, () => cursors.pop()),
      turn("Next", !next, () => cursors.push(next ?? "")),
    )
  );
}
