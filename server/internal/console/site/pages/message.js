// One message: how it stands and why, its payload and its history.

import { call, queuePath, Refusal } from "../core/api.js";
import { box, button, crumbs, el, facts, fill, link, span } from "../core/dom.js";
import { count, counted, relative, utc } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toMessage, toQueue, toQueues } from "../core/places.js";
import { may } from "../core/session.js";
import { describeQueue } from "../parts/describequeue.js";
import { discard, recover } from "../parts/messageactions.js";
import { attemptsOf, errorCard, headersCard } from "../parts/messagefacts.js";
import { callout, notify } from "../parts/notices.js";
import { payloadView } from "../parts/payload.js";
import { timeline } from "../parts/timeline.js";

/** @import { Place } from "../core/places.js" */
/** @import { Message, PastEvent, Queue, SearchPage } from "../core/shapes.js" */
/** @import { FullMessage } from "../parts/messagefacts.js" */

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

/** @type {Record<string, string>} By the kind of event that left a message failed. */
const causes = {
  failed: "A worker failed it.",
  nacked: "A worker nacked it, with no retries left.",
  timed_out: "Its lease ran out, with no retries left.",
};

/**
 * Gives a failure's cause only if history has it. The settings may have changed since, so they cannot tell.
 * @param {Message} message
 * @param {PastEvent[]} events
 */
function standing(message, events) {
  const { state, retries, origin } = message;
  const tried = attemptsOf(message) > 0 ? `It was tried ${counted(attemptsOf(message), "time")}.` : "";
  const came = origin ? `It came from ${origin}. ` : "";
  if (state === "failed") {
    const cause = events.findLast((event) => event.state === "failed" || event.kind === "gap");
    return say("bad", causes[cause?.kind ?? ""] ?? "It has failed.", came + tried);
  }
  if (origin) return say("warn", "It is a dead letter.", came + tried);
  return retries > 0 && say("warn", "It is being retried.", `${counted(retries, "attempt")} ended in a nack or a timeout.`);
}

/**
 * @param {string} spool
 * @param {FullMessage} message
 * @param {Queue} queue
 */
function details(spool, message, { settings, stats }) {
  const time = (/** @type {string | undefined} */ at) =>
    at && span("", utc(at), span("hint below", relative(at, stats.sampledAt)));
  return facts([
    ["State", span(`key ${message.state}`, message.state)],
    ["Attempts", count(attemptsOf(message))],
    ["Retries", !settings.deadLetter && `${count(message.retries)} of ${count(settings.maxRetries)}`],
    ["Receives", !!message.holds && `${count(message.holds)}, through SQS or Zaqar`],
    ["Came from", message.origin && link(toQueue({ spool, queue: message.origin }), message.origin)],
    ["Group", message.group],
    ["Priority", !!message.priority && String(message.priority)],
    ["Unique key", message.uniqueKey],
    ["Sent", time(message.createdAt)],
    ["Delivery at", time(message.visibleAt)],
    ["Lease ends", time(message.leaseExpiresAt)],
    ["Expires", time(message.expiresAt) ?? "never"],
    ["SQS id", message.sqsMessageId],
  ]);
}

/**
 * History outlives both a message and its queue.
 * @template T
 * @param {Promise<T>} reply
 */
async function unlessGone(reply) {
  try {
    return await reply;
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
  /** @type {FullMessage | undefined} */
  let message;
  const [history, lastError] = [timeline(place), box("")];
  // The payload stays on show after its message has gone, as the user may be reading it.
  const [actions, note, content, side] = [box("actions"), box(""), box("stack", lastError, history.element), box("stack")];
  const next = () => goToNext(place, state, signal);
  const offer = (/** @type {string} */ label, /** @type {typeof recover} */ action, /** @type {string} */ style) =>
    may("manage") && button(label, async () => message && (await action(place.spool, [message])) && refresh(), style);

  const refresh = await keepFresh(signal, async (signal) => {
    const queue = await unlessGone(describeQueue(place, signal));
    /** @type {FullMessage | undefined} */
    const found = queue && (await unlessGone(call("GET", `${queuePath(place)}/messages/${encodeURIComponent(place.id)}`, { signal })));
    await history.load(JSON.stringify([found?.handle, found?.state, found?.leaseExpiresAt, found?.expiresAt]), signal);
    message = found;
    if (message && !lastError.previousSibling) lastError.before(payloadView(message));
    fill(lastError, message && errorCard(message));
    fill(note, message ? standing(message, history.known()) : absence(place, history.known().at(-1)));
    fill(
      side,
      message &&
        queue &&
        el("section", { className: "card" }, box("toolbar", el("h2", {}, "Details")), details(place.spool, message, queue)),
      message && headersCard(message),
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
