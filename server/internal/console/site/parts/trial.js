// Tries a message against a topic's subscriptions or a filter. The server does
// the matching, so the answer is that of a real publish.

import { call, topicPath } from "../core/api.js";
import { box, button, el, fill, span } from "../core/dom.js";
import { counted, reasonOf } from "../core/format.js";
import { contentFields } from "./content.js";
import { ask, field, input, option } from "./dialog.js";

/** @import { Subscription } from "../core/shapes.js" */

/** @typedef {{subscriptions: string[], passes: boolean}} Trial */

const shownReceivers = 20;

/** @param {Trial} outcome */
export function receivers({ subscriptions }) {
  if (subscriptions.length === 0) return span("key warn", "No subscription wants it.");
  const names = subscriptions.slice(0, shownReceivers).join(", ") + (subscriptions.length > shownReceivers ? " and others" : "");
  return span("key good", `${counted(subscriptions.length, "subscription wants", "subscriptions want")} it: ${names}.`);
}

/** @param {Trial} outcome */
export const verdict = ({ passes }) =>
  passes ? span("key good", "The filter lets it through.") : span("key warn", "The filter keeps it out.");

/**
 * A button with a place for its answer, which goes as soon as the form is edited.
 * @param {{spool: string, topic: string}} place
 * @param {string} label
 * @param {() => object | string} terms
 * @param {(outcome: Trial) => HTMLElement} describe
 */
export function trial(place, label, terms, describe) {
  const answer = el("div", { className: "answer", role: "status" });
  let round = new AbortController();
  function forget() {
    round.abort();
    answer.replaceChildren();
  }
  const start = button(label, async () => {
    forget();
    const { signal } = (round = new AbortController());
    start.form?.addEventListener("input", forget, { signal });
    try {
      fill(answer, describe(await call("POST", `${topicPath(place)}/try`, { json: terms(), signal })));
    } catch (error) {
      if (!signal.aborted) fill(answer, span("problem", reasonOf(error)));
    }
  });
  return box("actions trial", start, answer);
}

/**
 * The message to try. Enter in one of its fields tries it, and does not submit the form around it.
 * @param {HTMLElement[]} fields
 * @param {HTMLElement} tryIt
 */
export function sampleBox(fields, tryIt) {
  const sample = box("sample", ...fields, tryIt);
  sample.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.target instanceof HTMLInputElement)) return;
    event.preventDefault();
    tryIt.querySelector("button")?.click();
  };
  return sample;
}

/** @param {Partial<Subscription>} subscription */
export function filterFields({ filter, filterOnBody = false } = {}) {
  const text = el("textarea", { name: "filter", rows: 4, spellcheck: false, placeholder: '{"kind": ["refund"]}' });
  text.value = filter ? JSON.stringify(filter, null, 2) : "";
  const onBody = input("filterOnBody", { type: "checkbox", checked: filterOnBody });
  return {
    elements: [
      field(
        "Filter",
        text,
        "A JSON object. Every key must match, and its array lists alternatives. With none, every message passes.",
      ),
      option("Look at the payload, and not at the headers", onBody),
    ],
    /**
     * Returns a request's JSON. The filter goes as it was typed, since parsing it would hide a repeated name from the server.
     * @param {object} others
     */
    with(others) {
      const typed = text.value.trim() || "null";
      try {
        JSON.parse(typed);
      } catch (error) {
        throw new Error(`The filter is not JSON: ${reasonOf(error)}`);
      }
      return `{"filter":${typed},${JSON.stringify({ filterOnBody: onBody.checked, ...others }).slice(1)}`;
    },
  };
}

/**
 * @param {{spool: string, topic: string}} place
 * @param {Subscription} [subscription] Gives the filter to start from.
 */
export async function tryFilter(place, subscription) {
  const [filter, content] = [filterFields(subscription), contentFields()];
  const both = (/** @type {Trial} */ outcome) => box("", box("", verdict(outcome)), box("", receivers(outcome)));
  await ask({
    title: `Try a filter on ${place.topic}`,
    content: [
      el("p", { className: "hint" }, "Nothing is published or changed."),
      ...filter.elements,
      sampleBox(
        content.elements,
        trial(place, "Try it", () => filter.with(content.read()), both),
      ),
    ],
  });
  return false;
}
