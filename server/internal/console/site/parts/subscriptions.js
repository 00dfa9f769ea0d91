// A topic's subscriptions.

import { call, isForbidden, queuePath, requireAbsent, subscriptionPath, topicPath } from "../core/api.js";
import { box, cell, el, heading, link, span } from "../core/dom.js";
import { toQueue } from "../core/places.js";
import { may } from "../core/session.js";
import { briefly, visibly } from "../core/text.js";
import { contentFields } from "./content.js";
import { ask, field, input, option } from "./dialog.js";
import { controls, listing, pageSize, row } from "./listing.js";
import { emptyState } from "./notices.js";
import { replayTopic } from "./replaytopic.js";
import { filterFields, sampleBox, trial, tryFilter, verdict } from "./trial.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, Subscription } from "../core/shapes.js" */

/**
 * @param {Place} place
 * @param {Subscription} [subscription] Absent for a new one.
 */
function edit(place, subscription) {
  const queue = input("queue", { required: true, defaultValue: subscription?.queue ?? "" });
  const deadLetters = input("deadLetterQueue", { defaultValue: subscription?.deadLetterQueue ?? "", placeholder: "none" });
  const envelope = input("envelope", { type: "checkbox", checked: !!subscription?.envelope });
  const [filter, sample] = [filterFields(subscription), contentFields()];
  const tryIt = trial(place, "Try it", () => filter.with(sample.read()), verdict);
  return ask({
    title: subscription ? `Subscription of ${subscription.queue}` : `Subscribe a queue to ${place.topic}`,
    content: [
      !subscription && field("Queue", queue),
      ...filter.elements,
      el("details", {}, el("summary", {}, "Try the filter on a message"), sampleBox(sample.elements, tryIt)),
      field("Dead-letter queue", deadLetters, "Gets the copies that cannot be delivered. Without one they are dropped."),
      option("Wrap each message in the envelope of SNS", envelope),
    ],
    verb: subscription ? "Save" : "Subscribe",
    async submit() {
      const [name, deadLetterQueue] = [queue.value.trim(), deadLetters.value.trim()];
      const json = filter.with({ envelope: envelope.checked, deadLetterQueue });
      // The server would accept a misspelt queue, and drop its copies.
      for (const needed of [name, deadLetterQueue].filter(Boolean)) {
        await call("GET", queuePath({ spool: place.spool, queue: needed }), { readOnly: true });
      }
      // A PUT would bring back one that has ended, or replace one that was made meanwhile.
      if (subscription) await call("GET", subscriptionPath(place, subscription.id), { readOnly: true });
      else await requireAbsent(subscriptionPath(place, name), "That queue subscribes already. Edit its subscription instead.");
      await call("PUT", subscriptionPath(place, name), { json });
      return subscription ? "Saved the subscription." : `Subscribed ${name}.`;
    },
  });
}

/**
 * @param {Place} place
 * @param {Subscription} subscription
 */
const unsubscribe = (place, { id, queue, url }) =>
  ask({
    title: `Unsubscribe ${queue ?? url}?`,
    content: [el("p", {}, queue ? "The queue keeps what it has been given." : "What waits to be pushed there is dropped.")],
    verb: "Unsubscribe",
    destroys: true,
    async submit() {
      await call("DELETE", subscriptionPath(place, id));
      return `Unsubscribed ${queue ?? url}.`;
    },
  });

/**
 * @param {Place} place
 * @param {() => Promise<void>} refresh
 */
export function subscriptionList(place, refresh) {
  const { spool } = place;
  const control = controls(refresh);
  const headings = ["Subscriber", "Filter", "Dead letters", ""].map((label) => heading(label));
  const tools = [may("manage") && control("Subscribe a queue", () => edit(place))];
  const list = listing("Subscriptions", headings, tools, refresh);

  /** @param {Subscription} subscription */
  function rowOf(subscription) {
    const { queue, url = "", filter, filterOnBody, envelope, paused, deadLetterQueue } = subscription;
    const subscriber = queue ? link(toQueue({ spool, queue }), queue, "open") : span("", ...visibly(url));
    const buttons = [
      !!filter && control("Try", () => tryFilter(place, subscription), "", `the filter of ${queue ?? url}`),
      may("manage") && !!queue && control("Edit", () => edit(place, subscription), "", queue),
      may("manage") && !paused && control("Replay", () => replayTopic(place, subscription), "", `to ${queue ?? url}`),
      may("manage") && control("Unsubscribe", () => unsubscribe(place, subscription), "danger", queue ?? url),
    ];
    return row(
      cell("lead", box("name", subscriber, envelope && span("badge", "envelope"), paused && span("badge", "paused"))),
      filter
        ? cell(
            "wraps",
            el("code", {}, ...briefly(JSON.stringify(filter))),
            span("hint", filterOnBody ? " on the payload" : " on the headers"),
          )
        : cell("wraps", span("hint", "every message")),
      cell("", deadLetterQueue ? link(toQueue({ spool, queue: deadLetterQueue }), deadLetterQueue) : span("hint", "dropped")),
      cell("buttons", box("actions", ...buttons)),
    );
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    try {
      /** @type {Page<Subscription>} */
      const page = await call("GET", `${topicPath(place)}/subscriptions`, {
        query: { limit: pageSize, after: list.after() },
        signal,
      });
      list.show(
        page.items.map(rowOf),
        page.next,
        emptyState("No subscriptions", "A topic with none accepts each message, and drops it."),
      );
    } catch (error) {
      // The rest of the page stays, so that an admin can repair the policy there.
      if (!isForbidden(error)) throw error;
      list.show([], undefined, emptyState("Hidden from this key", error.message));
    }
  }
  return { element: list.element, load };
}
