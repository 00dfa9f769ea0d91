// Every URL that a spool pushes to, and how its calls fare.

import { call, spoolPath } from "../core/api.js";
import { box, cell, el, fill, heading, link, span } from "../core/dom.js";
import { keepFresh } from "../core/live.js";
import { toDelivery, toQueue, toTopic } from "../core/places.js";
import { may } from "../core/session.js";
import { visibly } from "../core/text.js";
import { controls, listing, numberCell, pageSize, row } from "../parts/listing.js";
import { callout, emptyState } from "../parts/notices.js";
import { lastCall, lastFailure, pushState, resumePushes } from "../parts/push.js";
import { spoolHead } from "../parts/tabs.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, PushTarget } from "../core/shapes.js" */

/**
 * @param {string} spool
 * @param {PushTarget} target
 */
function source(spool, { queue = "", topic, subscription }) {
  if (topic) return [link(toTopic({ spool, topic }), topic, "open"), span("badge", "topic")];
  if (subscription) return [link(toQueue({ spool, queue }), queue, "open"), span("badge", "Zaqar")];
  return [link(toDelivery({ spool, queue }), queue, "open")];
}

/**
 * @param {string} spool
 * @param {PushTarget} target
 */
const rowOf = (spool, target) =>
  row(
    cell("lead", box("name", ...source(spool, target))),
    cell("wraps", ...visibly(target.url), target.failures > 0 && box("problem", lastFailure(target))),
    cell("", pushState(target)),
    cell("", lastCall(target) || "–"),
    numberCell(target.backlog),
    numberCell(target.failed),
  );

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function pushesPage(place, signal) {
  const { spool } = place;
  const headings = [
    ...["From", "URL", "State", "Last call"].map((label) => heading(label)),
    ...["Waiting", "Failed"].map((label) => heading(label, "number")),
  ];
  const list = listing("Push destinations", headings, [], () => refresh());
  const control = controls(() => refresh());
  const note = box("");

  const refresh = await keepFresh(signal, async (signal) => {
    /** @type {Page<PushTarget>} */
    const { items, next } = await call("GET", `${spoolPath(spool)}/pushes`, {
      query: { limit: pageSize, after: list.after() },
      signal,
    });
    list.show(
      items.map((target) => rowOf(spool, target)),
      next,
      emptyState("Nothing is pushed", "To have a queue's messages posted to a URL, open the queue and then Caps and push."),
      items.length > 0 && "Calls are counted since the spool's primary last changed.",
    );
    fill(
      note,
      items.some(({ held }) => held) &&
        callout(
          "warn",
          [el("strong", {}, "Pushes are held,"), " so that a restore does not send an old backlog again unasked."],
          may("manage") && control("Resume them", () => resumePushes(spool), "primary"),
        ),
    );
  });
  return [...spoolHead(place), note, list.element];
}
