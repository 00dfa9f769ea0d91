// A spool's queues, the deepest first.

import { call, containing, literally, spoolPath } from "../core/api.js";
import { box, button, cell, crumbs, el, fill, heading, link, nameFilter, span, table } from "../core/dom.js";
import { compact, count, counted, duration, oldestAge } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { remember, toQueue, toQueues } from "../core/places.js";
import { record } from "../core/samples.js";
import { may } from "../core/session.js";
import { trendCharts } from "../parts/charts.js";
import { emptyState } from "../parts/notices.js";
import { pager } from "../parts/pager.js";
import { createQueue } from "../parts/settings.js";
import { spoolTabs } from "../parts/tabs.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, Queue, Spool, Stats } from "../core/shapes.js" */

const pageSize = 50;
// Rows keep their places for this long after the pointer moves, so that a click lands on what was aimed at.
const holdMillis = 1500;

/** @type {{label: string, order?: string, ranks?: string}[]} */
const columns = [
  { label: "Queue", order: "name" },
  { label: "Stored", order: "total", ranks: "the most stored messages" },
  { label: "Visible", order: "visible", ranks: "the most visible messages" },
  { label: "Pending" },
  { label: "Delayed" },
  { label: "Failed", order: "failed", ranks: "the most failed messages" },
  { label: "Oldest", order: "age", ranks: "the oldest visible message" },
  { label: "Sent/s" },
  { label: "Acked/s" },
];

/**
 * @param {Stats} stats
 * @param {number} deepest
 */
function depthBar(stats, deepest) {
  const parts = /** @type {const} */ (["visible", "pending", "delayed", "failed"]).filter((state) => stats[state] > 0);
  return box(
    "depth",
    ...parts.map((state) => {
      const part = span(state);
      part.style.width = `${((100 * stats[state]) / deepest).toFixed(1)}%`;
      return part;
    }),
  );
}

/**
 * @param {string} spool
 * @param {Queue} queue
 * @param {number} deepest
 */
function cellsOf(spool, { name, uid, state, settings, stats }, deepest) {
  const place = { spool, queue: name };
  const rates = record(uid, stats).at(-1)?.rates;
  const number = (/** @type {number | undefined} */ value, format = count) =>
    cell(value ? "number" : "number zero", value === undefined ? "–" : format(value));
  const title = box(
    "name",
    link(toQueue(place), name, "open"),
    settings.fifo && span("badge", "FIFO"),
    settings.paused && span("badge", "paused"),
    settings.push && span("badge", "push"),
    state === "draining" && span("badge", "draining"),
  );
  const failed = Object.assign(link(toQueue(place, "failed"), count(stats.failed), "tally failed"), {
    ariaLabel: `${count(stats.failed)} failed in ${name}`,
  });
  return [
    cell("rest", box("queue", title, depthBar(stats, deepest))),
    ...[stats.total, stats.visible, stats.pending, stats.delayed].map((value) => number(value)),
    stats.failed ? cell("number", failed) : number(0),
    number(stats.visible ? oldestAge(stats) : undefined, duration),
    number(rates?.sent, compact),
    number(rates?.acked, compact),
  ];
}

/**
 * Puts the queue that has the very name first, even if a page of deeper ones matches too.
 * @param {string} spool
 * @param {Queue[]} queues
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Queue[]>}
 */
async function namedFirst(spool, queues, name, signal) {
  let named = queues.filter((queue) => queue.name === name);
  if (named.length === 0 && queues.length === pageSize) {
    named = (await call("GET", `${spoolPath(spool)}/queues`, { query: { match: `^${literally(name)}$` }, signal })).items;
  }
  return [...named, ...queues.filter((queue) => queue.name !== name)];
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function queuesPage({ spool, choices }, signal) {
  let order = columns.find((column) => column.order === choices.get("order"))?.order ?? "total";
  let filter = choices.get("filter") ?? "";
  /** @type {string[]} */
  const cursors = [];
  /** @type {Map<string, HTMLTableRowElement>} */
  let rows = new Map();
  let heldUntil = 0;
  let shownChoice = "";

  const [charts, size, outcome, footer, body] = [trendCharts(), span("hint"), box(""), box("footer"), el("tbody")];
  const headings = columns.map(({ label, order: by }) =>
    heading(by ? button(label, () => choose(by, filter), `choose-${by}`) : label, by === "name" ? "rest" : "number"),
  );
  const listing = table("Queues", headings, body);
  const newQueue = () => may("manage") && button("New queue", () => createQueue(spool), "primary");
  body.onpointermove = () => (heldUntil = performance.now() + holdMillis);

  /**
   * @param {string} by
   * @param {string} text
   */
  function choose(by, text) {
    [order, filter, cursors.length] = [by, text, 0];
    remember(toQueues(spool, { order, filter }));
    return refresh();
  }

  /** @param {Queue[]} queues */
  function showRows(queues) {
    const deepest = Math.max(1, ...queues.map(({ stats }) => stats.total));
    const next = new Map(queues.map(({ name }) => [name, rows.get(name) ?? el("tr")]));
    for (const queue of queues) fill(next.get(queue.name) ?? body, ...cellsOf(spool, queue, deepest));
    const ordered = [...next.values()];
    const choice = JSON.stringify([order, filter, cursors]);
    const held = choice === shownChoice && performance.now() < heldUntil;
    shownChoice = choice;
    if (held || (ordered.length === body.rows.length && ordered.every((row, i) => row === body.rows[i]))) return;
    const focused = document.activeElement;
    rows = next;
    body.replaceChildren(...ordered);
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }

  function nothingFound() {
    if (filter) return emptyState("No match", "No queue of this spool has that text in its name.");
    const advice = may("manage") ? "Make one here, or through the native API, SQS or Zaqar." : "This key may not make one.";
    return emptyState(cursors.length ? "No further queues" : "No queues yet", advice, newQueue());
  }

  const refresh = await keepFresh(signal, async (signal) => {
    const query = { limit: pageSize, match: containing(filter), order: order !== "name" && order, after: cursors.at(-1) };
    /** @type {[Spool, Page<Queue>]} */
    const [whole, page] = await Promise.all([
      call("GET", spoolPath(spool), { signal }),
      call("GET", `${spoolPath(spool)}/queues`, { query, signal }),
    ]);
    const queues = filter && !query.after ? await namedFirst(spool, page.items, filter, signal) : page.items;
    const ranks = page.items.length === pageSize && columns.find((column) => column.order === order)?.ranks;
    charts.show(record(spoolPath(spool), whole.stats));
    charts.element.hidden = whole.queueCount === 0;
    showRows(queues);
    listing.hidden = page.items.length === 0;
    headings.forEach(
      (th, i) => (th.ariaSort = columns[i].order !== order ? null : order === "name" ? "ascending" : "descending"),
    );
    fill(size, counted(whole.queueCount, "queue"));
    fill(outcome, listing.hidden && nothingFound());
    fill(
      footer,
      ranks && `These are the ${pageSize} queues with ${ranks}. To see others, filter them or sort by name.`,
      pager(cursors, page.next, () => refresh()),
    );
  });

  return [
    crumbs(link("#/spools", "Spools")),
    box("title", el("h1", {}, spool), size, box("actions", newQueue())),
    spoolTabs(spool, "queues"),
    charts.element,
    el(
      "section",
      { className: "card" },
      box(
        "toolbar",
        el("h2", {}, "Queues"),
        nameFilter(filter, (text) => choose(order, text)),
      ),
      listing,
      outcome,
      footer,
    ),
  ];
}
