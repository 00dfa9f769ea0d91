// Builds elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => typeof child === "string" || child instanceof Node);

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
 * Makes a parent's children look and act like new ones. It keeps the nodes that
 * it can, so that a refresh loses no focus, selection or half-made click.
 * @param {Element} parent
 * @param {Child[]} children With no handler but onclick.
 */
export function fill(parent, ...children) {
  const wanted = [...el("div", {}, ...children).childNodes];
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(next);
    } else if (
      old instanceof HTMLElement &&
      next instanceof HTMLElement &&
      old.tagName === next.tagName &&
      old.className === next.className
    ) {
      patch(old, next);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} next
 */
function patch(old, next) {
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (name === "style")
      old.style.cssText = value; // The security policy refuses it as an attribute.
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  old.onclick = next.onclick;
  fill(old, ...next.childNodes);
}

/**
 * @param {string} label
 * @param {HTMLElement[]} headings
 * @param {HTMLTableSectionElement} body
 */
export const table = (label, headings, body) =>
  box("scrolls", el("table", { ariaLabel: label }, el("thead", {}, el("tr", {}, ...headings)), body));

/** @param {Child} content */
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
  const input = el("input", {
    type: "search",
    ariaLabel: label,
    placeholder: `${label}  ( / )`,
    value,
    maxLength: 200,
    spellcheck: false,
  });
  let timer = 0;
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && onchange(input.value), 200);
  };
  return input;
}
