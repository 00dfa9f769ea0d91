// A field for a list of names with values, such as tags and headers.

import { box, button, el, menu, span } from "../core/dom.js";
import { holding } from "../core/text.js";
import { input } from "./dialog.js";

/** @typedef {{name: string, value: string, type: string}} Pair */

const headerTypes = ["String", "Number", "Binary"];

/**
 * @param {string} noun In lower case, such as "tag".
 * @param {Record<string, string>} values
 * @param {{hint?: string, types?: Record<string, string>}} options With types, each pair has a header's type.
 */
export function pairsField(noun, values, { hint = "", types } = {}) {
  /** @type {Map<HTMLElement, () => Pair>} */
  const pairs = new Map();
  const rows = box("pairs");
  const add = button(`Add a ${noun}`, () => addRow({ name: "", value: "", type: "String" }).focus());

  /** @param {Pair} pair */
  function addRow(pair) {
    const name = input("", { ariaLabel: `Name of the ${noun}`, placeholder: "name" });
    const value = input("", { ariaLabel: `Value of the ${noun}`, placeholder: "value" });
    const [readName, readValue] = [holding(name, pair.name), holding(value, pair.value)];
    const offered = [...new Set([...headerTypes, pair.type])]; // A stored type may have a label.
    const type = menu(
      "",
      offered.map((text) => [text, text]),
      pair.type,
    );
    type.ariaLabel = `Type of the ${noun}`;
    const remove = button("Remove", () => {
      pairs.delete(row);
      row.remove();
      add.focus();
      rows.dispatchEvent(new Event("input", { bubbles: true }));
    });
    const row = box("pair", name, value, types && type, remove);
    pairs.set(row, () => ({ name: readName(), value: readValue(), type: type.value }));
    rows.append(row);
    return name;
  }

  const typeOf = new Map(Object.entries(types ?? {}));
  for (const name of Object.keys(values).sort()) addRow({ name, value: values[name], type: typeOf.get(name) ?? "String" });
  const legend = el("legend", { className: "label" }, `${noun[0].toUpperCase()}${noun.slice(1)}s`);
  return {
    element: el("fieldset", { className: "field" }, legend, rows, box("actions", add, span("hint", hint))),
    /** Passes over blank rows, and throws an Error at one that it cannot take. */
    read() {
      const given = [...pairs.values()].map((read) => read()).filter(({ name, value }) => name || value);
      const names = new Set();
      for (const { name } of given) {
        if (!name) throw new Error(`A ${noun} needs a name.`);
        if (names.has(name)) throw new Error(`The ${noun} “${name}” is given twice.`);
        names.add(name);
      }
      return {
        values: Object.fromEntries(given.map(({ name, value }) => [name, value])),
        types: Object.fromEntries(given.filter(({ type }) => type !== "String").map(({ name, type }) => [name, type])),
      };
    },
  };
}
