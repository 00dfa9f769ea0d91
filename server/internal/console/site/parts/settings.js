// The dialogs that make a queue and change its settings.

import { call, queuePath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { toQueue } from "../core/places.js";
import { may } from "../core/session.js";
import { ask, field, input, option } from "./dialog.js";

/** @import { Queue, Settings } from "../core/shapes.js" */

/**
 * The server checks the ranges, and fills in what a new queue leaves blank.
 * @param {Settings} [settings]
 */
function settingsFields(settings) {
  /**
   * @param {string} name
   * @param {number | undefined} value
   * @param {Partial<HTMLInputElement>} more
   */
  const number = (name, value, more = {}) =>
    input(name, {
      type: "number",
      min: "0",
      defaultValue: String(value ?? ""),
      required: value !== undefined,
      placeholder: "default",
      disabled: !may("manage"),
      ...more,
    });
  const lease = number("lease", settings?.leaseTimeoutSeconds);
  const retries = number("retries", settings?.maxRetries);
  const retention = number("retention", settings?.retentionSeconds || undefined, { placeholder: "as long as the plan allows" });
  const dedup = number("dedup", settings?.dedupWindowSeconds);
  const firstBackoff = number("firstBackoff", settings?.retryBackoff.initialSeconds);
  const longestBackoff = number("longestBackoff", settings?.retryBackoff.maxSeconds);
  const interval = number("interval", settings && settings.recvRateLimit.intervalMicros / 1000, { step: "any" });
  const burst = number("burst", settings?.recvRateLimit.burst);

  /**
   * Only what was edited is sent, so that another user's change is not undone.
   * @template T
   * @param {HTMLInputElement[]} controls
   * @param {(...values: number[]) => T} build
   */
  const edited = (controls, build) =>
    controls.some(({ value, defaultValue }) => value !== defaultValue)
      ? build(...controls.map(({ value }) => Number(value)))
      : undefined;
  return {
    element: box(
      "fields",
      field("Lease timeout, in seconds", lease, "With 0 a lease has no time limit"),
      field("Retries", retries, "Redeliveries before a message fails"),
      field("First backoff, in seconds", firstBackoff, "The delay before a retry, which doubles"),
      field("Longest backoff, in seconds", longestBackoff, "With both 0 a retry is immediate"),
      field("Retention, in seconds", retention, "Older messages are removed at once"),
      field("Dedup window, in seconds", dedup, "With 0 dedup keys are refused"),
      field("Milliseconds between deliveries", interval, "A rate limit that all workers share"),
      field("Burst", burst, "With both 0 there is no limit"),
    ),
    /** @returns {Partial<Settings>} */
    changes: () => ({
      leaseTimeoutSeconds: edited([lease], Number),
      maxRetries: edited([retries], Number),
      retentionSeconds: edited([retention], Number),
      dedupWindowSeconds: edited([dedup], Number),
      retryBackoff: edited([firstBackoff, longestBackoff], (initialSeconds, maxSeconds) => ({ initialSeconds, maxSeconds })),
      recvRateLimit: edited([interval, burst], (millis, burst) => ({ intervalMicros: Math.round(millis * 1000), burst })),
    }),
  };
}

/** @param {string} spool */
export function createQueue(spool) {
  const name = input("name", { required: true, pattern: "[A-Za-z0-9_:\\-]{1,64}" });
  const fifo = input("fifo", { type: "checkbox" });
  const fields = settingsFields();
  return ask({
    title: "New queue",
    content: [
      field("Name", name, "1 to 64 letters, digits, hyphens, underscores and colons"),
      option("FIFO: deliver each group in order. This cannot be changed later.", fifo),
      el("details", {}, el("summary", {}, "More settings"), fields.element),
    ],
    verb: "Create",
    async submit() {
      const place = { spool, queue: name.value };
      await call("PUT", queuePath(place), { json: { ...fields.changes(), fifo: fifo.checked } });
      location.hash = toQueue(place);
      return `Created ${place.queue}.`;
    },
  });
}

/**
 * @param {{spool: string, queue: string}} place
 * @param {Queue} queue
 */
export function editSettings(place, queue) {
  const fields = settingsFields(queue.settings);
  return ask({
    title: `Settings of ${queue.name}`,
    content: [fields.element],
    verb: may("manage") ? "Save" : undefined,
    async submit() {
      const json = fields.changes();
      if (Object.values(json).every((value) => value === undefined)) return "Nothing was changed.";
      await call("PATCH", queuePath(place), { json, query: { uid: queue.uid } });
      return "Saved the settings.";
    },
  });
}
