// One message: how it stands and why, and its payload.

import { call, queuePath, Refusal } from "../core/api.js";
import { box, button, crumbs, el, facts, fill, link, span } from "../core/dom.js";
import { count, counted, relative, utc } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toMessage, toQueue, toQueues } from "../core/places.js";
import { may } from "../core/session.js";
import { discard, recover } from "../parts/messageactions.js";
import { callout, notify } from "../parts/notices.js";
import { payloadView } from "../parts/payload.js";

/** @import { Place } from "../core/places.js" */
/** @import { Message, Queue, SearchPage } from "../core/shapes.js" */

/**
 * @param {Message | undefined} message
 * @param {Queue} queue
 */
function standing(message, { settings }) {
  const say = (/** @type {"bad" | "warn" | "plain"} */ tone, /** @type {string} */ what, /** @type {string} */ why) =>
    callout(tone, [el("strong", {}, what), " ", why]);
  if (!message)
    return say(
      "plain",
      "It is not in this queue.",
      "It was acked, discarded, moved or expired, unless its payload cannot be read at present.",
    );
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
 * @param {Place} place
 * @param {AbortSignal} signal
 * @returns {Promise<Message | undefined>}
 */
async function fetchMessage(place, signal) {
  try {
    return await call("GET", `${queuePath(place)}/messages/${encodeURIComponent(place.id)}`, { signal });
  } catch (error) {
    if (error instanceof Refusal && error.kind === "message_not_found") return undefined;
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
  // The payload stays on show after its message has gone, as the user may be reading it.
  const [actions, note, payload, side] = [box("actions"), box(""), box("stack"), box("stack")];
  const next = () => goToNext(place, state, signal);
  const offer = (/** @type {string} */ label, /** @type {typeof recover} */ action, /** @type {string} */ style) =>
    may("manage") && button(label, async () => message && (await action(place.spool, [message])) && refresh(), style);

  const refresh = await keepFresh(signal, async (signal) => {
    /** @type {[Message | undefined, Queue]} */
    const [found, queue] = await Promise.all([fetchMessage(place, signal), call("GET", queuePath(place), { signal })]);
    message = found;
    if (message && !payload.hasChildNodes()) payload.append(payloadView(message));
    fill(note, standing(message, queue));
    fill(
      side,
      message &&
        el("section", { className: "card" }, box("toolbar", el("h2", {}, "Details")), details(place.spool, message, queue)),
    );
    fill(
      actions,
      button(`Next ${state || "message"}`, next, "next-message"),
      message?.state === "failed" && offer("Recover", recover, "primary"),
      message && offer("Discard", discard, "danger"),
    );
  });

  return [
    crumbs(link("#/spools", "Spools"), link(toQueues(place.spool), place.spool), link(toQueue(place, state), place.queue)),
    box("title", el("h1", {}, `Message ${place.id}`), actions),
    note,
    box("columns", payload, side),
  ];
}
