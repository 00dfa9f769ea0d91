// What holds a queue's deliveries back, and where they are pushed.

import { call, queuePath, spoolPath } from "../core/api.js";
import { box, card, facts, fill, link, span } from "../core/dom.js";
import { count, counted, duration } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toPushes } from "../core/places.js";
import { may } from "../core/session.js";
import { visibly } from "../core/text.js";
import { spellDuration } from "../core/units.js";
import { controls } from "../parts/listing.js";
import { emptyState } from "../parts/notices.js";
import { editPush, endPush, lastCall, lastFailure, pushState } from "../parts/push.js";
import { editCaps, pause, resume } from "../parts/settings.js";
import { queueHead } from "../parts/tabs.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, Push, PushTarget, Queue } from "../core/shapes.js" */
/** @import { Action } from "../parts/queueactions.js" */

/** @param {{intervalMicros: number, burst: number} | undefined} limit */
const pace = (limit) =>
  limit?.intervalMicros
    ? `one every ${spellDuration(limit.intervalMicros)}, in bursts of up to ${count(limit.burst)}`
    : "no limit";

/** @param {Queue} queue */
const capFacts = ({ settings, stats }) =>
  facts([
    ["State", settings.paused ? span("key warn", "paused") : span("key good", "delivering")],
    [
      "Pending",
      settings.maxPending
        ? `${count(stats.pending)} of at most ${count(settings.maxPending)}`
        : `${count(stats.pending)}, with no cap`,
    ],
    ["Pending in a group", settings.maxPendingPerGroup ? `at most ${count(settings.maxPendingPerGroup)}` : "no cap"],
    ["Rate", pace(settings.recvRateLimit)],
    ["Rate of a group", pace(settings.groupRateLimit)],
  ]);

/**
 * @param {string} spool
 * @param {Push} push
 * @param {PushTarget | undefined} target
 */
const pushFacts = (spool, push, target) =>
  facts([
    ["URL", span("", ...visibly(push.url))],
    [
      "State",
      target && span("", pushState(target), push.held && " ", push.held && link(toPushes(spool), "See all that are held")),
    ],
    ["Waiting", target && counted(target.backlog, "message")],
    ["Last call", target && lastCall(target)],
    ["Last error", target && lastFailure(target)],
    ["Calls at once", `up to ${count(push.concurrency)}`],
    ["Timeout", duration(push.timeoutSeconds)],
    [
      "Headers",
      Object.keys(push.headers ?? {})
        .sort()
        .join(", "),
    ],
  ]);

/**
 * The list is in the order of queues' names, which are ASCII, so this starts it just before the one.
 * @param {Place} place
 * @param {AbortSignal} signal
 */
async function pushTarget({ spool, queue }, signal) {
  const after = `${queue.slice(0, -1)}${String.fromCharCode(queue.charCodeAt(queue.length - 1) - 1)}\x7f`;
  /** @type {Page<PushTarget>} */
  const { items } = await call("GET", `${spoolPath(spool)}/pushes`, { query: { after, limit: 1 }, signal });
  return items.find((target) => target.queue === queue && !target.subscription);
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function deliveryPage(place, signal) {
  const cards = box("halves");
  const control = controls(() => refresh());

  const refresh = await keepFresh(signal, async (signal) => {
    /** @type {Queue} */
    const queue = await call("GET", queuePath(place), { signal });
    const { push, paused } = queue.settings;
    const target = push && (await pushTarget(place, signal));
    const offer = (/** @type {string} */ label, /** @type {Action} */ action, style = "") =>
      may("manage") && control(label, () => action(place, queue), style);
    fill(
      cards,
      card("Caps", [offer("Edit the caps", editCaps), paused ? offer("Resume", resume) : offer("Pause", pause)], capFacts(queue)),
      card(
        "Push",
        [offer(push ? "Edit the push" : "Push to a URL", editPush), push && offer("Stop pushing", endPush, "danger")],
        push ? pushFacts(place.spool, push, target) : box("", emptyState("Not pushed", "Workers receive this queue's messages.")),
      ),
    );
  });
  return [...queueHead(place), cards];
}
