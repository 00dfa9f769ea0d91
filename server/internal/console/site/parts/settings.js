// The dialogs that make a queue and change its settings.

import { call, queuePath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { toQueue } from "../core/places.js";
import { may } from "../core/session.js";
import { ask, field, input, option } from "./dialog.js";
import { microsField, numberField, secondsField, spellSeconds } from "./quantities.js";

/** @import { Queue, Settings } from "../core/shapes.js" */
/** @import { Quantity } from "./quantities.js" */

/**
 * The server checks the ranges, and fills in what a new queue leaves blank.
 * @param {Settings} [settings]
 */
function settingsFields(settings) {
  /**
   * @param {number | undefined} value
   * @param {string} hint
   */
  const preset = (value, hint, placeholder = "default") => ({ value, hint, placeholder, disabled: !may("manage") });
  const { retryBackoff: backoff, recvRateLimit: rate } = settings ?? {};
  const lease = secondsField("lease", "Lease timeout", preset(settings?.leaseTimeoutSeconds, "With 0 a lease has no time limit"));
  const retries = numberField("retries", "Retries", preset(settings?.maxRetries, "Redeliveries before a message fails"));
  const firstBackoff = secondsField(
    "firstBackoff",
    "First backoff",
    preset(backoff?.initialSeconds, "The delay before a retry, which doubles"),
  );
  const longestBackoff = secondsField(
    "longestBackoff",
    "Longest backoff",
    preset(backoff?.maxSeconds, "With both 0 the worker chooses the delay"),
  );
  const retention = secondsField(
    "retention",
    "Retention",
    preset(settings?.retentionSeconds || undefined, "Older messages expire", "as long as the plan allows"),
  );
  const dedup = secondsField("dedup", "Dedup window", preset(settings?.dedupWindowSeconds, "With 0 dedup keys are refused"));
  const interval = microsField(
    "interval",
    "Time between deliveries",
    preset(rate?.intervalMicros, "A rate limit that all workers share"),
  );
  const burst = numberField("burst", "Burst", preset(rate?.burst, "With both 0 there is no limit"));
  const all = [lease, retries, firstBackoff, longestBackoff, retention, dedup, interval, burst];

  /**
   * Only what was edited is sent, so that another user's change is not undone.
   * @template T
   * @param {Quantity[]} fields
   * @param {(...values: number[]) => T} build
   */
  const edited = (fields, build) =>
    fields.some((quantity) => quantity.edited()) ? build(...fields.map((quantity) => quantity.read())) : undefined;
  return {
    content: [
      el("p", { className: "hint" }, "A duration has a unit, as in 250ms, 90s, 1h30m or 7d."),
      box("fields", ...all.map(({ element }) => element)),
    ],
    /** @returns {Partial<Settings>} */
    changes: () => ({
      leaseTimeoutSeconds: edited([lease], Number),
      maxRetries: edited([retries], Number),
      retentionSeconds: edited([retention], Number),
      dedupWindowSeconds: edited([dedup], Number),
      retryBackoff: edited([firstBackoff, longestBackoff], (initialSeconds, maxSeconds) => ({ initialSeconds, maxSeconds })),
      recvRateLimit: edited([interval, burst], (intervalMicros, burst) => ({ intervalMicros, burst })),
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
      el("details", {}, el("summary", {}, "More settings"), ...fields.content),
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
 */
export function editSettings(place, queue) {
  const fields = settingsFields(queue.settings);
  return ask({
    title: `Settings of ${queue.name}`,
    content: fields.content,
    verb: may("manage") ? "Save" : undefined,
    async submit(closed) {
      const json = fields.changes();
      if (Object.values(json).every((value) => value === undefined)) return "Nothing was changed.";
      if (json.retentionSeconds !== undefined) {
        const agreed = await confirmRetention(place, json.retentionSeconds, closed);
        if (!agreed) return "";
      }
      await call("PATCH", queuePath(place), { json, query: { uid: queue.uid } });
      return "Saved the settings.";
    },
  });
}
