// The tags and the policy of a queue or a topic.

import { call, isForbidden } from "../core/api.js";
import { box, card, el, fill } from "../core/dom.js";
import { may } from "../core/session.js";
import { holding, visibly } from "../core/text.js";
import { ask, field } from "./dialog.js";
import { controls } from "./listing.js";
import { emptyState } from "./notices.js";
import { pairsField } from "./pairs.js";

/** @typedef {{policy: string, arn: string}} Policy */
/** @typedef {{path: string, name: string, uid?: string}} Owner A queue or a topic. */

/**
 * @param {Owner} owner
 * @param {Record<string, string>} tags
 */
function editTags({ path, name, uid }, tags) {
  const pairs = pairsField("tag", tags);
  return ask({
    title: `Tags of ${name}`,
    content: [pairs.element],
    verb: "Save",
    async submit() {
      // Only what was edited is sent, so that another user's change is not undone.
      const { values } = pairs.read();
      const set = Object.entries(values).filter(([key, value]) => tags[key] !== value);
      const removed = Object.keys(tags).flatMap((key) => (Object.hasOwn(values, key) ? [] : [[key, null]]));
      if (set.length + removed.length === 0) return "Nothing was changed.";
      await call("PATCH", `${path}/tags`, { json: { tags: Object.fromEntries([...set, ...removed]) }, query: { uid } });
      return "Saved the tags.";
    },
  });
}

/**
 * Spreads compact JSON over lines, if that loses nothing.
 * @param {string} text
 */
function spread(text) {
  try {
    const value = JSON.parse(text);
    return JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

/**
 * @param {Owner} owner
 * @param {Policy} shown
 */
function editPolicy({ path, name, uid }, { policy, arn }) {
  const text = el("textarea", { name: "policy", rows: 14, spellcheck: false });
  const read = holding(text, spread(policy));
  return ask({
    title: `Policy of ${name}`,
    content: [
      field("Policy", text, `Its Resource is ${arn}. Empty the field to remove it.`),
      el(
        "p",
        { className: "hint" },
        "A Deny binds this account's keys too, in every API. An admin key can always replace the policy.",
      ),
    ],
    verb: "Save",
    async submit() {
      if (read() === spread(policy)) return "Nothing was changed.";
      const current = await call("GET", `${path}/policy`, { readOnly: true });
      if (current.policy !== policy && current.policy !== read().trim()) {
        throw new Error("Someone has changed the policy since this dialog opened. Copy your text, and open it again.");
      }
      await call("PUT", `${path}/policy`, { json: { policy: read().trim() }, query: { uid } });
      return read().trim() ? "Saved the policy." : "Removed the policy.";
    },
  });
}

/** @param {Record<string, string>} tags */
function tagList(tags) {
  const keys = Object.keys(tags).sort();
  if (keys.length === 0)
    return emptyState("No tags", "Tags are notes for people and their tools. SQS and SNS show the same ones.");
  return el(
    "dl",
    { className: "facts tags" },
    ...keys.flatMap((key) => [el("dt", {}, ...visibly(key)), el("dd", {}, ...visibly(tags[key]))]),
  );
}

/** @param {Policy} shown */
const policyText = ({ policy }) =>
  policy
    ? el("pre", { className: "payload", tabIndex: 0, ariaLabel: "Policy" }, ...visibly(spread(policy)))
    : emptyState("No policy", "Each key of this account may do what its role allows, and no other account may do anything.");

/**
 * @param {string} path Of the queue or the topic.
 * @param {string} name
 * @param {() => unknown} refresh
 */
export function propertyCards(path, name, refresh) {
  const element = box("halves");
  const control = controls(refresh);

  /**
   * A policy may deny a key the one and not the other.
   * @template T
   * @param {"Tags" | "Policy"} title
   * @param {AbortSignal} signal
   * @param {(value: T) => HTMLElement} view
   * @param {(value: T) => Promise<boolean>} edit
   */
  async function cardOf(title, signal, view, edit) {
    const noun = title.toLowerCase();
    try {
      const value = await call("GET", `${path}/${noun}`, { signal });
      return card(title, [may("manage") && control(`Edit the ${noun}`, () => edit(value))], box("", view(value)));
    } catch (error) {
      if (!isForbidden(error)) throw error;
      return card(title, [], box("", emptyState("Hidden from this key", error.message)));
    }
  }

  /**
   * @param {AbortSignal} signal
   * @param {string} [uid]
   */
  async function load(signal, uid) {
    const owner = { path, name, uid };
    const cards = await Promise.all([
      cardOf(
        "Tags",
        signal,
        (/** @type {{tags: Record<string, string>}} */ { tags }) => tagList(tags),
        ({ tags }) => editTags(owner, tags),
      ),
      cardOf("Policy", signal, policyText, (shown) => editPolicy(owner, shown)),
    ]);
    fill(element, ...cards);
  }
  return { element, load };
}
