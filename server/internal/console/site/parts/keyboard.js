// Shortcuts. Everything can also be reached with Tab.

import { facts, searched } from "../core/dom.js";
import { ask } from "./dialog.js";

export const showShortcuts = () =>
  ask({
    title: "Keyboard shortcuts",
    content: [
      facts([
        ["/", "Filter by name, or search payloads"],
        ["j, k", "Next and previous row"],
        ["Enter", "Open the row, or the name in the filter"],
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
  const searchBox = () => all("input[type=search]")[0];
  const step = (/** @type {number} */ by) => {
    const rows = all("tbody .open");
    const at = rows.findIndex((row) => row.closest("tr")?.contains(document.activeElement));
    rows[Math.min(Math.max(at + by, 0), rows.length - 1)]?.focus();
  };

  /** @param {string} typed */
  function openMatch(typed) {
    // The rows may be old ones, if the filter's request has failed.
    const matches = all("tbody a.open").filter((row) => row.innerText.toLowerCase().includes(typed.toLowerCase()));
    (matches.find((row) => row.innerText === typed) ?? matches[0])?.click();
  }

  // Keys that pick a row take their turn behind the search, or they would act on the rows from before it.
  let turn = Promise.resolve();
  let waiting = 0;
  /** @param {() => unknown} act */
  function afterSearch(act) {
    const input = searchBox();
    if (!input) return act();
    waiting++;
    turn = turn.then(async () => {
      await searched(input);
      waiting--;
      if (input.isConnected) act();
    });
  }

  /** @type {Record<string, () => unknown>} */
  const shortcuts = {
    "/": () => searchBox()?.focus(),
    j: () => afterSearch(() => step(1)),
    k: () => afterSearch(() => step(-1)),
    f: () => all("button.choose-failed")[0]?.click(),
    n: () => all("button.next-message")[0]?.click(),
    u: () => all(".crumbs a").at(-1)?.click(),
    "?": showShortcuts,
  };

  /**
   * @param {HTMLInputElement} input
   * @param {string} key
   */
  function inSearchBox(input, key) {
    const leave = () => main.focus({ preventScroll: true });
    const typed = input.value.trim();
    if (key === "Escape") return leave;
    if (key === "Enter") return () => afterSearch(() => input.matches(".names") && typed && openMatch(typed));
    if (key !== "ArrowDown") return undefined;
    return () => {
      leave();
      shortcuts.j();
    };
  }

  /** @param {KeyboardEvent} event */
  function actionFor({ target, key }) {
    if (target instanceof HTMLInputElement && target.type === "search") return inSearchBox(target, key);
    if (target instanceof Element && target.matches("input:not([type=checkbox]), select, textarea")) return undefined;
    if (key === "Enter" && waiting > 0) return () => afterSearch(() => all("tbody .open:focus")[0]?.click());
    return Object.hasOwn(shortcuts, key) ? shortcuts[key] : undefined;
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog")) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
