// One message: how it stands and why, its payload and its history.

import { call, queuePath, Refusal } from "../core/api.js";
import { box, button, crumbs, el, facts, fill, link, span } from "../core/dom.js";
import { count, counted, relative, utc } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toMessage, toQueue, toQueues } from "../core/places.js";
import { may } from "../core/session.js";
import { discard, recover } from "../parts/messageactions.js";
import { callout, notify } from "../parts/notices.js";
import { payloadView } from "../parts/payload.js";
import { timeline } from "../parts/timeline.js";

/** @import { Place } from "../core/places.js" */
/** @import { Message, PastEvent, Queue, SearchPage } from "../core/shapes.js" */

/**
 * @param {"bad" | "warn" | "plain"} tone
 * @param {string} what
 * @param {string} why
 */
const say = (tone, what, why) => callout(tone, [el("strong", {}, what), " ", why]);

/** @type {Record<string, string>} */
const endings = {
  acked: "A worker acked it",
  discarded: "It was discarded",
  expired: "It expired",
  purged: "It was purged",
  queue_deleted: "Its queue was deleted",
  moved: "A redrive sent it anew",
};

/**
 * @param {Place} place
 * @param {PastEvent | undefined} latest
 */
function absence({ spool, queue, id }, latest) {
  const what = "It is not in this queue.";
  if (latest?.time && endings[latest.kind]) return say("plain", what, `${endings[latest.kind]} at ${utc(latest.time)}.`);
  if (latest?.queue && latest.queue !== queue) {
    const there = link(toMessage({ spool, queue: latest.queue }, id), latest.queue);
    return callout("warn", [el("strong", {}, what), " It is a dead letter in ", there, "."]);
  }
  return say("plain", what, "It has gone, or was never here, unless its payload cannot be read at present.");
}

/**
 * @param {Message} message
 * @param {Queue} queue
 */
function standing(message, { settings }) {
  const { state, retries, origin, holds = 0 } = message;
  if (state === "failed" && retries < settings.maxRetries) {
    return say(
      "bad",
      "A worker failed it.",
      `It gave up on attempt ${count(retries + 1)}, with ${counted(settings.maxRetries - retries, "retry", "retries")} left.`,
    );
  }
  if (state === "failed") {
    return say(
      "bad",
      "It has no retries left.",
      `It was tried ${counted(retries + 1, "time")}, and each time a worker refused it or let its lease run out.`,
    );
  }
  if (origin)
    return say(
      "warn",
      "It is a dead letter.",
      `It came from ${origin}, and has been received ${counted(holds, "time")} without being deleted.`,
    );
  return retries > 0 && say("warn", "It is being retried.", `${counted(retries, "attempt")} ended in a nack or a timeout.`);
}

/**
 * @param {string} spool
 * @param {Message} message
 * @param {Queue} queue
 */
function details(spool, message, { settings, stats }) {
  const time = (/** @type {string | undefined} */ at) =>
    at && span("", utc(at), span("hint below", relative(at, stats.sampledAt)));
  return facts([
    ["State", span(`key ${message.state}`, message.state)],
    ["Retries", `${count(message.retries)} of ${count(settings.maxRetries)}`],
    ["Receives", !!message.holds && `${count(message.holds)}, through SQS or Zaqar`],
    ["Came from", message.origin && link(toQueue({ spool, queue: message.origin }), message.origin)],
    ["Group", message.group],
    ["Sent", time(message.createdAt)],
    ["Visible at", time(message.visibleAt)],
    ["Lease ends", time(message.leaseExpiresAt)],
    ["Expires", time(message.expiresAt) ?? "never"],
  ]);
}

/**
 * History outlives both a message and its queue.
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function unlessGone(path, signal) {
  try {
    return await call("GET", path, { signal });
  } catch (error) {
    if (error instanceof Refusal && ["message_not_found", "queue_not_found"].includes(error.kind)) return undefined;
    throw error;
  }
}

/**
 * @param {Place} place
 * @param {string} state
 * @param {AbortSignal} signal
 */
async function goToNext(place, state, signal) {
  try {
    /** @type {SearchPage} */
    const { items } = await call("POST", `${queuePath(place)}/search`, { json: { state, after: place.id, limit: 1 }, signal });
    if (items.length) location.hash = toMessage(place, items[0].id, state);
    else notify(`No ${state} message follows this one.`);
  } catch (error) {
    if (error instanceof Refusal) notify(error.message);
  }
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function messagePage(place, signal) {
  const state = place.choices.get("state") ?? "";
  /** @type {Message | undefined} */
  let message;
  const history = timeline(place);
  // The payload stays on show after its message has gone, as the user may be reading it.
  const [actions, note, content, side] = [box("actions"), box(""), box("stack", history.element), box("stack")];
  const next = () => goToNext(place, state, signal);
  const offer = (/** @type {string} */ label, /** @type {typeof recover} */ action, /** @type {string} */ style) =>
    may("manage") && button(label, async () => message && (await action(place.spool, [message])) && refresh(), style);

  const refresh = await keepFresh(signal, async (signal) => {
    /** @type {[Message | undefined, Queue | undefined]} */
    const [found, queue] = await Promise.all([
      unlessGone(`${queuePath(place)}/messages/${encodeURIComponent(place.id)}`, signal),
      unlessGone(queuePath(place), signal),
    ]);
    await history.load(JSON.stringify([found?.handle, found?.state, found?.leaseExpiresAt, found?.expiresAt]), signal);
    message = queue && found;
    if (message && !history.element.previousSibling) history.element.before(payloadView(message));
    fill(note, message && queue ? standing(message, queue) : absence(place, history.latest()));
    fill(
      side,
      message &&
        queue &&
        el("section", { className: "card" }, box("toolbar", el("h2", {}, "Details")), details(place.spool, message, queue)),
    );
    fill(
      actions,
      queue && button(`Next ${state || "message"}`, next, "next-message"),
      message?.state === "failed" && offer("Recover", recover, "primary"),
      message && offer("Discard", discard, "danger"),
    );
  });

  return [
    crumbs(link("#/spools", "Spools"), link(toQueues(place.spool), place.spool), link(toQueue(place, state), place.queue)),
    box("title", el("h1", {}, `Message ${place.id}`), actions),
    note,
    box("columns", content, side),
  ];
}
