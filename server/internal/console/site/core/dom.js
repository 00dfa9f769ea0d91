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
export function table(label, headings, body) {
  const element = el("table", { ariaLabel: label }, el("thead", {}, el("tr", {}, ...headings)), body);
  // On a phone, each cell shows its heading beside it.
  headings.forEach(
    ({ textContent }, i) => textContent && element.style.setProperty(`--heading-${i + 1}`, JSON.stringify(textContent)),
  );
  return box("scrolls", element);
}

/**
 * @param {string} title
 * @param {Child[]} tools
 * @param {Child[]} content
 */
export const card = (title, tools, ...content) =>
  el("section", { className: "card" }, box("toolbar", el("h2", {}, title), box("actions", ...tools)), ...content);

/**
 * @param {string} name
 * @param {[string, string][]} options Each has a value and a label.
 * @param {string} chosen
 */
export const menu = (name, options, chosen) =>
  el("select", { name }, ...options.map(([value, label]) => el("option", { value, selected: value === chosen }, label)));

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

/** @type {WeakMap<Element, () => Promise<unknown>>} */
const searches = new WeakMap();

/**
 * Calls back once the user pauses in typing.
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => unknown} onchange If it returns a promise, the keys that pick a row wait for that.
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
  /** @type {unknown} */
  let result;
  function search() {
    clearTimeout(timer);
    timer = 0;
    if (input.isConnected) result = onchange(input.value);
  }
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, 200);
  };
  searches.set(input, async () => {
    if (timer) search();
    return result;
  });
  return input;
}

/**
 * Resolves once the page shows the results for what a search box holds.
 * @param {Element} input
 */
export const searched = (input) => searches.get(input)?.();

/**
 * A search box for a list of names, in which Enter opens the best match.
 * @param {string} value
 * @param {(text: string) => Promise<unknown>} onchange
 */
export function nameFilter(value, onchange) {
  const input = searchBox("Filter by name", value, (text) => onchange(text.trim()));
  input.className = "names";
  return input;
}
