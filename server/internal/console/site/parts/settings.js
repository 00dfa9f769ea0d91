// The dialogs that make a queue and change its settings.

import { call, queuePath } from "../core/api.js";
import { declared } from "../core/declared.js";
import { box, el } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { toQueue } from "../core/places.js";
import { may } from "../core/session.js";
import { ask, field, input, option } from "./dialog.js";
import { microsField, numberField, secondsField, spellSeconds } from "./quantities.js";

/** @import { Queue, Setting, Settings } from "../core/shapes.js" */
/** @import { Action } from "./queueactions.js" */

/** @typedef {{elements: HTMLElement[], edited: () => boolean, read: () => unknown}} Control */

/**
 * The field or fields of one setting. The server checks the ranges, and fills in
 * what a new queue leaves blank.
 * @param {Setting} setting
 * @param {any} value Undefined for a new queue.
 * @returns {Control}
 */
function control({ name, label, kind, hint = "", blank = "default", optional, parts = [] }, value) {
  const disabled = !may("manage");
  if (kind === "group") {
    const controls = parts.map((part, i) => control({ ...part, optional, blank, hint: i === 0 ? hint : "" }, value?.[part.name]));
    return {
      elements: controls.flatMap((part) => part.elements),
      edited: () => controls.some((part) => part.edited()),
      read: () => Object.fromEntries(parts.map((part, i) => [part.name, controls[i].read()])),
    };
  }
  if (kind === "switch") {
    const tick = input(name, { type: "checkbox", checked: !!value, disabled });
    return { elements: [option(`${label}: ${hint}`, tick)], edited: () => tick.checked !== !!value, read: () => tick.checked };
  }
  if (kind === "queue") {
    const text = input(name, { defaultValue: value ?? "", placeholder: blank, disabled });
    const read = () => text.value.trim();
    return { elements: [field(label, text, hint)], edited: () => read() !== text.defaultValue, read };
  }
  // An optional number is blank while it is not set, and null clears it.
  const options = { value: optional ? value || undefined : value, optional, hint, placeholder: blank, disabled };
  const { element, edited, read } = { seconds: secondsField, microseconds: microsField, count: numberField }[kind](
    name,
    label,
    options,
  );
  return { elements: [element], edited, read: () => (optional ? read() || null : read()) };
}

/**
 * @param {Setting[]} shown
 * @param {Settings} [settings]
 */
function settingsForm(shown, settings) {
  const controls = shown.map((setting) => ({ name: setting.name, ...control(setting, settings?.[setting.name]) }));
  return {
    elements: controls.flatMap(({ elements }) => elements),
    /**
     * Only what was edited is sent, so that another user's change is not undone.
     * @returns {Record<string, any>}
     */
    changes: () => Object.fromEntries(controls.filter(({ edited }) => edited()).map(({ name, read }) => [name, read()])),
  };
}

const changeable = declared.filter((setting) => !setting.fixed);

/** @param {HTMLElement[]} elements */
const laidOut = (elements) => [
  el("p", { className: "hint" }, "A duration has a unit, as in 250ms, 90s, 1h30m or 7d."),
  box("fields", ...elements),
];

/** @param {string} spool */
export function createQueue(spool) {
  const name = input("name", { required: true, pattern: "[A-Za-z0-9_:\\-]{1,64}" });
  const fixed = settingsForm(declared.filter((setting) => setting.fixed));
  const more = settingsForm(changeable);
  return ask({
    title: "New queue",
    content: [
      field("Name", name, "1 to 64 letters, digits, hyphens, underscores and colons"),
      ...fixed.elements,
      el("details", {}, el("summary", {}, "More settings"), ...laidOut(more.elements)),
    ],
    verb: "Create",
    async submit() {
      const place = { spool, queue: name.value };
      await call("PUT", queuePath(place), { json: { ...fixed.changes(), ...more.changes() } });
      location.hash = toQueue(place);
      return `Created ${place.queue}.`;
    },
  });
}

/**
 * Asks before a retention cuts short the life of stored messages.
 * @param {{spool: string, queue: string}} place
 * @param {number} seconds
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>} Whether to go ahead.
 */
async function confirmRetention(place, seconds, signal) {
  /** @type {[Queue, {messages: number}]} */
  const [{ settings, stats }, { messages: expiring }] = await Promise.all([
    call("GET", queuePath(place), { signal }),
    call("GET", `${queuePath(place)}/expiring`, { query: { retentionSeconds: String(seconds) }, signal }),
  ]);
  const stored = Math.max(stats.total, expiring);
  const shorter = settings.effectiveRetentionSeconds === 0 || seconds < settings.effectiveRetentionSeconds;
  if (expiring === 0 && (!shorter || stored === 0)) return true;
  const retention = spellSeconds(seconds);
  const others = expiring < stored ? `, and the others when they are ${retention} old` : "";
  return ask({
    title: `Keep messages for only ${retention}?`,
    content: [
      el("p", {}, `This expires ${count(expiring)} of the ${counted(stored, "message")} in ${place.queue} at once${others}.`),
    ],
    verb: expiring > 0 ? `Expire ${counted(expiring, "message")}` : "Shorten the retention",
    destroys: true,
  });
}

/**
 * @param {{spool: string, queue: string}} place
 * @param {Queue} queue
 * @param {string} title
 * @param {Setting[]} shown
 */
function edit(place, queue, title, shown) {
  const form = settingsForm(shown, queue.settings);
  return ask({
    title,
    content: laidOut(form.elements),
    verb: may("manage") ? "Save" : undefined,
    async submit(closed) {
      const json = form.changes();
      if (Object.keys(json).length === 0) return "Nothing was changed.";
      if (json.retentionSeconds) {
        const agreed = await confirmRetention(place, json.retentionSeconds, closed);
        if (!agreed) return "";
      }
      await call("PATCH", queuePath(place), { json, query: { uid: queue.uid } });
      return "Saved the settings.";
    },
  });
}

/** @type {Action} */
export const editSettings = (place, queue) => edit(place, queue, `Settings of ${queue.name}`, changeable);

const caps = declared.filter(({ name }) =>
  ["maxPending", "maxPendingPerGroup", "recvRateLimit", "groupRateLimit"].includes(name),
);

/** @type {Action} */
export const editCaps = (place, queue) => edit(place, queue, `Caps of ${queue.name}`, caps);

/**
 * @param {boolean} paused
 * @param {string} verb
 * @param {string} effect
 * @returns {Action}
 */
const pausing = (paused, verb, effect) => (place, queue) =>
  ask({
    title: `${verb} ${queue.name}?`,
    content: [el("p", {}, effect)],
    verb,
    async submit() {
      await call("PATCH", queuePath(place), { json: { paused }, query: { uid: queue.uid } });
      return `${verb}d ${queue.name}.`;
    },
  });

export const pause = pausing(
  true,
  "Pause",
  "Nothing is delivered or pushed until it is resumed. Sends, schedules and retention go on.",
);
export const resume = pausing(false, "Resume", "Its messages are delivered again, as fast as its caps allow.");
