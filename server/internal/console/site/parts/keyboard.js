// Shortcuts. Everything can also be reached with Tab.

import { facts } from "../core/dom.js";
import { ask } from "./dialog.js";

export const showShortcuts = () =>
  ask({
    title: "Keyboard shortcuts",
    content: [
      facts([
        ["/", "Filter queues, or search payloads"],
        ["j, k", "Next and previous row"],
        ["Enter", "Open the row"],
        ["f", "Show what has failed"],
        ["n", "Next message"],
        ["u", "Go up a page"],
        ["Esc", "Close a dialog, or leave the search box"],
        ["?", "This list"],
      ]),
    ],
  });

/** @param {HTMLElement} main */
export function listenForShortcuts(main) {
  const all = (/** @type {string} */ selector) =>
    [...main.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
  const step = (/** @type {number} */ by) => {
    const rows = all("tbody a.open");
    const at = rows.findIndex((row) => row.closest("tr")?.contains(document.activeElement));
    rows[Math.min(Math.max(at + by, 0), rows.length - 1)]?.focus();
  };
  /** @type {Record<string, () => unknown>} */
  const shortcuts = {
    "/": () => all("input[type=search]")[0]?.focus(),
    j: () => step(1),
    k: () => step(-1),
    f: () => all("button.choose-failed")[0]?.click(),
    n: () => all("button.next-message")[0]?.click(),
    u: () => all(".crumbs a").at(-1)?.click(),
    "?": showShortcuts,
  };
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (target instanceof HTMLInputElement && target.type !== "checkbox") {
      if (target.type !== "search" || (key !== "Escape" && key !== "ArrowDown")) return;
      main.focus({ preventScroll: true });
      if (key === "ArrowDown") step(1);
    } else if (Object.hasOwn(shortcuts, key)) {
      shortcuts[key]();
    } else {
      return;
    }
    event.preventDefault();
  });
}
