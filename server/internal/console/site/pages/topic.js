// One topic: what became of its messages, and who subscribes.

import { call, topicPath } from "../core/api.js";
import { box, crumbs, el, fill, link, span } from "../core/dom.js";
import { count, counted, duration } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toTopics } from "../core/places.js";
import { may } from "../core/session.js";
import { controls } from "../parts/listing.js";
import { callout } from "../parts/notices.js";
import { propertyCards } from "../parts/properties.js";
import { subscriptionList } from "../parts/subscriptions.js";
import { deleteTopic, editTopic, publish } from "../parts/topicactions.js";
import { tryFilter } from "../parts/trial.js";

/** @import { Place } from "../core/places.js" */
/** @import { Topic } from "../core/shapes.js" */

/** @param {Topic} topic */
function readings({ stats, settings }) {
  const figures = [
    ["published", stats.publishedTotal],
    ["copies delivered", stats.deliveredTotal],
    ["filtered out", stats.filteredTotal],
    ["dead letters", stats.deadLetteredTotal],
    ["dropped", stats.droppedTotal],
  ];
  if (settings.archiveSeconds) figures.push([`archived, for ${duration(settings.archiveSeconds)}`, stats.archived]);
  return figures.map(([label, value]) => box("reading", el("strong", {}, count(Number(value))), span("hint", String(label))));
}

/** @param {Topic} topic */
const losses = ({ stats }) =>
  stats.droppedTotal > 0 &&
  callout("warn", [
    el("strong", {}, `${counted(stats.droppedTotal, "copy has", "copies have")} been dropped`),
    " since the topic was made. That happens when a subscriber cannot take one, and has no dead-letter queue.",
  ]);

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function topicPage(place, signal) {
  /** @type {Topic} */
  let topic;
  const [traits, note, figures] = [box("actions"), box(""), box("card legend plan")];
  const subscriptions = subscriptionList(place, () => refresh());
  const properties = propertyCards(topicPath(place), place.topic, () => refresh());

  const refresh = await keepFresh(signal, async (signal) => {
    const described = await call("GET", topicPath(place), { signal });
    await Promise.all([subscriptions.load(signal), properties.load(signal, described.uid)]);
    topic = described;
    fill(traits, topic.settings.fifo && span("badge", "FIFO"), span("hint", counted(topic.subscriptions, "subscription")));
    fill(note, losses(topic));
    fill(figures, ...readings(topic));
  });

  const control = controls(refresh);
  const actions = box(
    "actions",
    may("send") && control("Publish", () => publish(place, topic)),
    control("Try a filter", () => tryFilter(place)),
    may("manage") && control("Settings", () => editTopic(place, topic)),
    may("manage") && control("Delete", () => deleteTopic(place, topic), "danger"),
  );
  return [
    crumbs(link("#/spools", "Spools"), link(toTopics(place.spool), `Topics of ${place.spool}`)),
    box("title", el("h1", {}, place.topic), traits, actions),
    note,
    figures,
    subscriptions.element,
    properties.element,
  ];
}
