// The links between the pages of one spool, or of one queue.

import { box, crumbs, el, link } from "../core/dom.js";
import { toDelivery, toProperties, toPushes, toQueue, toQueues, toTopics } from "../core/places.js";
import { may } from "../core/session.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Place } from "../core/places.js" */

/**
 * @param {string} href
 * @param {string} label
 * @param {boolean} current
 */
export const tab = (href, label, current) => Object.assign(link(href, label), { ariaCurrent: current ? "page" : null });

/**
 * @param {string} spool
 * @param {string} page The one that is shown.
 */
export const spoolTabs = (spool, page) =>
  box(
    "subnav",
    el(
      "nav",
      { ariaLabel: "Pages of this spool" },
      tab(toQueues(spool), "Queues", page === "queues"),
      tab(toTopics(spool), "Topics", page === "topics"),
      tab(toPushes(spool), "Push destinations", page === "pushes"),
    ),
  );

/**
 * @param {{spool: string, queue: string}} place
 * @param {string} page The one that is shown.
 * @param {Child} [actions]
 */
export const queueTabs = (place, page, actions) =>
  box(
    "subnav",
    el(
      "nav",
      { ariaLabel: "Pages of this queue" },
      tab(toQueue(place), "Messages", page === "queue"),
      may("read") && tab(`${toQueue(place)}/schedules`, "Schedules", page === "schedules"),
      tab(toDelivery(place), "Caps and push", page === "delivery"),
      tab(toProperties(place), "Tags and policy", page === "properties"),
    ),
    actions,
  );

/**
 * The top of a spool's page.
 * @param {Place} place
 * @param {Child[]} actions
 */
export const spoolHead = ({ spool, page }, ...actions) => [
  crumbs(link("#/spools", "Spools")),
  box("title", el("h1", {}, spool), box("actions", ...actions)),
  spoolTabs(spool, page),
];

/**
 * The top of a queue's page.
 * @param {Place} place
 */
export const queueHead = (place) => [
  crumbs(link("#/spools", "Spools"), link(toQueues(place.spool), place.spool)),
  box("title", el("h1", {}, place.queue)),
  queueTabs(place, place.page),
];
