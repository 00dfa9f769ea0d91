// Builds elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
export const present = (children) => children.filter((child) => typeof child === "string" || child instanceof Node);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

/**
 * @param {string} className
 * @param {Child[]} children
 */
export const box = (className, ...children) => el("div", { className }, ...children);

/**
 * @param {string} className
 * @param {Child[]} children
 */
export const span = (className, ...children) => el("span", { className }, ...children);

/**
 * @param {string} href
 * @param {string} label
 */
export const link = (href, label, className = "") => el("a", { href, className }, label);

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const button = (label, onclick, className = "") => el("button", { type: "button", className, onclick }, label);

/**
 * Replaces a parent's children unless they would look the same, so that a
 * refresh keeps the user's focus and selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const next = el("div", {}, ...children).childNodes;
  if (next.length !== parent.childNodes.length || [...next].some((node, i) => !node.isEqualNode(parent.childNodes[i]))) {
    const focused = controls(parent).findIndex((control) => control === document.activeElement);
    parent.replaceChildren(...next);
    controls(parent)[focused]?.focus({ preventScroll: true });
  }
}

/** @param {Element} parent */
const controls = (parent) => [...parent.querySelectorAll("a, button")].filter((control) => control instanceof HTMLElement);

/**
 * @param {string} label
 * @param {HTMLElement[]} headings
 * @param {HTMLTableSectionElement} body
 */
export const table = (label, headings, body) =>
  box("scrolls", el("table", { ariaLabel: label }, el("thead", {}, el("tr", {}, ...headings)), body));

/**
 * @param {Child} content
 */
export const heading = (content, className = "") => el("th", { scope: "col", className }, content);

/**
 * @param {string} className
 * @param {Child[]} children
 */
export const cell = (className, ...children) => el("td", { className }, ...children);

/**
 * Leaves out the facts that have no value.
 * @param {[string, Child][]} pairs
 */
export const facts = (pairs) =>
  el("dl", { className: "facts" }, ...pairs.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])));

/** @param {HTMLAnchorElement[]} links From the top down to the page above this one. */
export const crumbs = (...links) => el("nav", { className: "crumbs", ariaLabel: "Pages above this one" }, ...links);

/**
 * Calls back once the user pauses in typing.
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} onchange
 */
export function searchBox(label, value, onchange) {
  const input = el("input", { type: "search", ariaLabel: label, placeholder: `${label}  ( / )`, value, maxLength: 200, spellcheck: false });
  let timer = 0;
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && onchange(input.value), 200);
  };
  return input;
}
