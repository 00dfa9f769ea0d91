// What deserves attention in a queue, each with the way to deal with it.

import { box, button, el, link } from "../core/dom.js";
import { count, counted, duration, oldestAge, relative, secondsBetween } from "../core/format.js";
import { toDelivery, toQueue } from "../core/places.js";
import { callout } from "./notices.js";
import { cancelRedrive, discardFailed, recoverFailed, redrive } from "./queueactions.js";
import { pause, resume } from "./settings.js";
import { queueTabs } from "./tabs.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Sample } from "../core/samples.js" */
/** @import { Queue, Redrive } from "../core/shapes.js" */
/** @import { Action } from "./queueactions.js" */

/**
 * @typedef {object} Situation
 * @property {string} spool
 * @property {Queue} queue
 * @property {Sample[]} samples
 * @property {Queue[]} feeders Some of the queues whose dead letters come here.
 * @property {Redrive} [task] The latest.
 * @property {(label: string, action: Action, style?: string) => Child} offer Gives nothing to a key that may not manage.
 * @property {() => void} [showFailed] Absent if the key may not read messages.
 */

const stalledSeconds = 10;
const finishedTaskSeconds = 600;

/** @param {string} text */
const strong = (text) => el("strong", {}, text);

/** @param {Situation} situation */
const tabs = ({ spool, queue, offer }) =>
  queueTabs({ spool, queue: queue.name }, "queue", !queue.settings.paused && box("actions", offer("Pause", pause)));

/**
 * Says why waiting messages are not being delivered, if a setting is the cause.
 * @param {Situation} situation
 */
function heldBack({ spool, queue: { name, settings, stats }, offer }) {
  if (settings.paused) {
    return callout(
      "warn",
      [strong("This queue is paused."), " It takes sends, and delivers nothing."],
      offer("Resume", resume, "primary"),
    );
  }
  const delivery = (/** @type {string} */ label) => link(toDelivery({ spool, queue: name }), label);
  if (settings.push?.held)
    return callout("warn", [strong("Its push is held,"), " as after every restore. ", delivery("See the push"), "."]);
  return (
    !!settings.maxPending &&
    stats.pending >= settings.maxPending &&
    stats.visible > 0 &&
    callout("plain", [
      strong("This queue is at its cap"),
      ` of ${counted(settings.maxPending, "pending message")}, so the others wait. `,
      delivery("See the caps"),
      ".",
    ])
  );
}

/** @param {Situation} situation */
function failures({ queue: { stats }, offer, showFailed }) {
  return (
    stats.failed > 0 &&
    callout(
      "bad",
      [
        strong(`${counted(stats.failed, "message has", "messages have")} failed.`),
        " A failed message is not delivered again until it is recovered.",
      ],
      showFailed && button("Show them", showFailed),
      offer("Recover all", recoverFailed, "primary"),
      offer("Discard all", discardFailed, "danger"),
    )
  );
}

/** @param {Situation} situation */
function stall({ queue: { stats, settings }, samples, feeders }) {
  if (settings.paused || settings.push) return false;
  const lastSignOfLife = samples.findLastIndex(
    ({ stats: past }) =>
      past.pending > 0 || past.visible === 0 || past.ackedTotal !== stats.ackedTotal || past.nackedTotal !== stats.nackedTotal,
  );
  const quiet = samples.slice(lastSignOfLife + 1);
  const seconds = Math.min(quiet.length && secondsBetween(quiet[0].stats.sampledAt, stats.sampledAt), oldestAge(stats));
  return (
    seconds >= stalledSeconds &&
    feeders.length === 0 &&
    callout("warn", [
      strong("No worker seems to be receiving."),
      ` Messages are waiting, but none is pending, and none was acked or nacked in the last ${duration(seconds)}.`,
    ])
  );
}

/** @param {Situation} situation */
function deadLetters({ spool, queue, feeders, task, offer }) {
  const sources = feeders.flatMap(({ name }, i) => [i > 0 && ", ", link(toQueue({ spool, queue: name }), name)]);
  const waiting = queue.stats.visible > 0 && task?.status !== "running";
  return (
    feeders.length > 0 &&
    callout(
      waiting ? "warn" : "plain",
      ["Dead letters come here from ", ...sources, "."],
      waiting && offer("Send them back", redrive, "primary"),
    )
  );
}

const endings = {
  running: "is under way",
  completed: "is complete",
  cancelled: "was stopped",
  lost_destination: "stopped, as a destination is gone or draining",
  unknown_origin: "stopped at a message that is no dead letter; start another, and name a queue",
  left_duplicates: "ended, but left messages whose unique keys are held; start another when those jobs are done",
  left_failed_messages: "ended, but left failed messages; recover them, and start another",
  left_unreadable_messages: "ended, but left messages whose payloads cannot be read",
};

/** @param {Situation} situation */
function progress({ queue, task, offer }) {
  const now = queue.stats.sampledAt;
  if (!task || (task.status !== "running" && secondsBetween(task.startedAt, now) > finishedTaskSeconds)) return false;
  const running = task.status === "running";
  return callout(
    ["running", "completed", "cancelled"].includes(task.status) ? "plain" : "bad",
    [
      strong(`The redrive ${endings[task.status]}.`),
      ` It began ${relative(task.startedAt, now)}, and has moved ${count(task.moved)} of ${count(task.total)}.`,
      running && queue.stats.pending + queue.stats.delayed > 0 && " It waits for messages that are pending or delayed.",
    ],
    running && el("progress", { max: Math.max(task.total, 1), value: task.moved, ariaLabel: "Messages moved" }),
    running && offer("Stop", cancelRedrive),
  );
}

/** Each has a place of its own on the page, so that a button of one never turns into that of another. */
export const queueNotes = [tabs, heldBack, failures, deadLetters, progress, stall];
