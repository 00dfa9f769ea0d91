// Forms in a modal dialog.

import { box, button, el, span } from "../core/dom.js";
import { reasonOf } from "../core/format.js";
import { notify } from "./notices.js";

/** @import { Child } from "../core/dom.js" */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {Child[]} content
 * @property {string | Node} [verb] Names the button that submits. With none, the dialog only informs.
 * @property {boolean} [destroys]
 * @property {(closed: AbortSignal) => Promise<string | undefined>} [submit] Returns what to tell the user, if
 *   anything, or "" to keep the dialog open. If it throws, the dialog stays and shows why.
 */

/**
 * Resolves when the dialog closes, to whether anything may have changed.
 * @param {Form} form
 * @returns {Promise<boolean>}
 */
export function ask({ title, content, verb, destroys, submit }) {
  const problem = el("p", { className: "problem", role: "alert" });
  const cancel = button(verb ? "Cancel" : "Close", () => dialog.close());
  const confirm = el("button", { type: "submit", className: destroys ? "danger solid" : "primary" }, verb);
  const form = el("form", {}, el("h2", {}, title), ...content, problem, box("actions", cancel, !!verb && confirm));
  const dialog = el("dialog", { ariaLabel: title }, form);
  /** @type {Promise<void> | undefined} */
  let attempt;
  const closed = new AbortController();

  async function run() {
    form.ariaBusy = "true";
    problem.textContent = "";
    try {
      const outcome = await submit?.(closed.signal);
      if (outcome) notify(outcome);
      if (outcome !== "") dialog.close();
    } catch (error) {
      problem.textContent = reasonOf(error);
      if (!dialog.open) notify(problem.textContent);
    }
    form.ariaBusy = "false";
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    if (verb && form.ariaBusy !== "true") attempt = run();
  };

  document.body.append(dialog);
  dialog.showModal();
  // A stray Enter must not destroy anything.
  if (!form.querySelector("input:enabled:not([type=checkbox]), textarea")) (destroys || !verb ? cancel : confirm).focus();
  return new Promise((resolve) => {
    dialog.onclose = async () => {
      dialog.remove();
      closed.abort();
      await attempt;
      resolve(attempt !== undefined);
    };
  });
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control, hint = "") =>
  el("label", { className: "field" }, span("label", label), control, !!hint && span("hint", hint));

/**
 * @param {string} label
 * @param {HTMLInputElement} control
 */
export const option = (label, control, hint = "") =>
  el("label", { className: "option" }, control, hint ? span("", label, span("hint below", hint)) : label);

/**
 * @param {string} name
 * @param {Partial<HTMLInputElement>} properties
 */
export const input = (name, properties = {}) => el("input", { name, autocomplete: "off", spellcheck: false, ...properties });

/**
 * A field that keeps its form from being submitted until it holds the name.
 * @param {string} name
 */
export function typedName(name) {
  const typed = input("confirm", { required: true });
  typed.oninput = () => typed.setCustomValidity(typed.value.trim() === name ? "" : `Type ${name} to go on.`);
  return field(`Type “${name}” to confirm`, typed);
}

/** Names a request, so that the server acts on it once however often it is made. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Gives a message the same key until it is edited, so that sending it again after a lost reply stores it once.
 * @returns {(json: string) => string}
 */
export function idempotencyKeys() {
  let last = { json: "", key: "" };
  return (json) => {
    if (json !== last.json) last = { json, key: newKey() };
    return last.key;
  };
}
