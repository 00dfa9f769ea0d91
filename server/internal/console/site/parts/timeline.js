// A message's history, from its send to the present or to its end.

import { call, queuePath, Refusal } from "../core/api.js";
import { box, button, el, fill, link, span } from "../core/dom.js";
import { bytes, counted, duration, secondsBetween, utc } from "../core/format.js";
import { toMessage, toQueue } from "../core/places.js";
import { visibly } from "./payload.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Place } from "../core/places.js" */
/** @import { MessageHistory, PastEvent } from "../core/shapes.js" */

/** @typedef {PastEvent & {error?: string}} Step */

const maxPages = 10;
// A long history shows how it began and how it stands, until the user asks for the rest.
const [shownFirst, shownLast] = [5, 25];

/** @type {Record<string, string>} */
const titles = {
  matured: "Its delay ended",
  leased: "Received",
  held: "Received through SQS or Zaqar",
  renewed: "Lease renewed",
  extended: "Lifetime extended",
  timed_out: "Its lease ran out",
  failed: "Failed by its worker",
  dead_lettered: "Became a dead letter",
  moved: "Moved by a redrive",
  unreadable: "Its payload could not be read",
  readable: "Its payload can be read again",
  purged: "Purged with its queue",
  queue_deleted: "Deleted with its queue",
  gap: "History has a gap here",
};

/** @type {Record<string, string>} */
const tones = { acked: "good", nacked: "bad", timed_out: "bad", dead_lettered: "bad", unreadable: "bad" };

/** @param {PastEvent} event */
const titleOf = ({ kind }) => titles[kind] ?? kind.charAt(0).toUpperCase() + kind.slice(1).replaceAll("_", " ");

/**
 * @param {string} spool
 * @param {PastEvent} event
 * @returns {Child[]}
 */
function detailsOf(spool, { kind, time, state, until, size, queue = "", otherQueue = "", newId = "" }) {
  const to = (/** @type {string} */ name) => link(toQueue({ spool, queue: name }), name);
  const length = time && until && duration(secondsBetween(time, until));
  if (kind === "sent") return [`${bytes(size ?? 0)} to `, to(queue), length && `, delayed by ${length}`];
  if (kind === "dead_lettered") return ["from ", to(otherQueue), " to ", to(queue)];
  if (kind === "moved") return ["to ", to(otherQueue), " as ", link(toMessage({ spool, queue: otherQueue }, newId), newId)];
  if (state === "failed" && kind !== "failed" && kind !== "extended") return ["with no retries left, so it failed"];
  return [length && `${state === "delayed" ? "delayed by" : "for"} ${length}`];
}

/**
 * @param {PastEvent | undefined} earlier
 * @param {PastEvent} event
 */
function interval(earlier, { time }) {
  if (!earlier?.time || !time) return "";
  const seconds = secondsBetween(earlier.time, time);
  return `+${seconds < 1 ? `${Math.round(seconds * 1000)}ms` : duration(seconds)}`;
}

/**
 * A slow job renews its lease many times, which is one fact.
 * @param {string} spool
 * @param {Step[]} events
 */
function steps(spool, events) {
  /** @type {Step[][]} */
  const runs = [];
  for (const event of events) {
    const run = runs.at(-1);
    if (event.kind === "renewed" && run?.[0].kind === "renewed") run.push(event);
    else runs.push([event]);
  }
  const lasts = runs.map((run) => run[run.length - 1]);
  return lasts.map((event, i) =>
    el(
      "li",
      { className: tones[event.kind] ?? event.state ?? "plain" },
      span(
        "what",
        el("strong", {}, titleOf(event), runs[i].length > 1 && ` ${counted(runs[i].length, "time")}`),
        " ",
        span("hint", ...detailsOf(spool, event)),
        !!event.error && el("code", { className: "problem below" }, ...visibly(event.error.split(/\r?\n/, 1)[0])),
      ),
      el("time", { dateTime: event.time ?? "", title: event.time ?? "" }, event.time && utc(event.time)),
      span("interval", interval(lasts[i - 1], event)),
    ),
  );
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 * @returns {Promise<MessageHistory>}
 */
async function fetchHistory(place, signal) {
  const path = `${queuePath(place)}/messages/${encodeURIComponent(place.id)}/history`;
  /** @type {MessageHistory} */
  const events = await call("GET", path, { signal });
  for (let pages = 1; events.next && pages < maxPages; pages++) {
    /** @type {MessageHistory} */
    const { items, next } = await call("GET", path, { query: { after: events.next }, signal });
    events.items.push(...items);
    events.next = next;
  }
  return events;
}

/** @param {Place} place */
export function timeline(place) {
  const element = el("section", { className: "card" });
  /** @type {MessageHistory | undefined} */
  let events;
  let [remark, loadedFor, whole] = ["", "", false];

  function draw() {
    const items = steps(place.spool, events?.items ?? []);
    const folded = whole ? 0 : items.length - shownFirst - shownLast;
    const unfold = () => {
      whole = true;
      draw();
    };
    if (folded > 1) items.splice(shownFirst, folded, el("li", { className: "plain" }, button(`Show ${folded} more`, unfold)));
    fill(
      element,
      box("toolbar", el("h2", {}, "History")),
      items.length > 0 && el("ol", { className: "timeline" }, ...items),
      box("footer", !!remark && remark),
    );
  }

  /**
   * Reading history costs the server more than a look at a message does, so it
   * is read again only when the message has changed, or the last read failed.
   * @param {string} version
   * @param {AbortSignal} signal
   */
  async function load(version, signal) {
    if (version === loadedFor) return;
    try {
      events = await fetchHistory(place, signal);
      [loadedFor, remark] = [version, events.complete ? "" : "History does not have all of this message's events."];
      if (events.next) remark = `These are its first ${counted(events.items.length, "event")}; “bobbin history” lists them all.`;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if ([404, 409, 410].includes(error.status)) loadedFor = version;
      remark = error.message;
    }
    draw();
  }

  /** The events up to the present, or none if there are too many to know how they end. */
  const known = () => (events && !events.next ? events.items : []);
  return { element, load, known };
}
