// A spool's topics, by name.

import { call, containing, spoolPath } from "../core/api.js";
import { box, button, cell, heading, link, nameFilter, span } from "../core/dom.js";
import { keepFresh } from "../core/live.js";
import { toTopic } from "../core/places.js";
import { may } from "../core/session.js";
import { listing, numberCell, pageSize, row } from "../parts/listing.js";
import { emptyState } from "../parts/notices.js";
import { spoolHead } from "../parts/tabs.js";
import { createTopic } from "../parts/topicactions.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, Topic } from "../core/shapes.js" */

const counts = ["Subscriptions", "Published", "Delivered", "Filtered out", "Dead letters", "Dropped"];

/**
 * @param {string} spool
 * @param {Topic} topic
 */
const rowOf = (spool, { name, settings, subscriptions, stats }) =>
  row(
    cell("rest", box("name", link(toTopic({ spool, topic: name }), name, "open"), settings.fifo && span("badge", "FIFO"))),
    numberCell(subscriptions),
    ...[stats.publishedTotal, stats.deliveredTotal, stats.filteredTotal, stats.deadLetteredTotal, stats.droppedTotal].map(
      numberCell,
    ),
  );

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function topicsPage(place, signal) {
  const { spool } = place;
  const finder = nameFilter("", () => list.restart());
  const list = listing("Topics", [heading("Topic", "rest"), ...counts.map((label) => heading(label, "number"))], [finder], () =>
    refresh(),
  );

  const refresh = await keepFresh(signal, async (signal) => {
    const query = { limit: pageSize, match: containing(finder.value.trim()), after: list.after() };
    /** @type {Page<Topic>} */
    const page = await call("GET", `${spoolPath(spool)}/topics`, { query, signal });
    list.show(
      page.items.map((topic) => rowOf(spool, topic)),
      page.next,
      query.match
        ? emptyState("No match", "No topic of this spool has that text in its name.")
        : emptyState("No topics", "A topic gives each message that is published to it to every queue that subscribes."),
    );
  });
  return [...spoolHead(place, may("manage") && button("New topic", () => createTopic(spool), "primary")), list.element];
}
