// The account's spools, and how much of its plan they use.

import { call, containing, Refusal, sentence, spoolPath } from "../core/api.js";
import { box, cell, el, heading, link, nameFilter, span } from "../core/dom.js";
import { bytes, count, duration, oldestAge } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toQueues } from "../core/places.js";
import { me } from "../core/session.js";
import { listing, pageSize } from "../parts/listing.js";
import { emptyState } from "../parts/notices.js";

/** @import { Place } from "../core/places.js" */
/** @import { Caps, Identity, Page, Spool, Usage } from "../core/shapes.js" */

const nearlyFull = 0.8;

/**
 * @param {number} used
 * @param {number} cap 0 for none.
 */
function usage(used, cap, format = count) {
  if (!cap) return cell("usage", format(used));
  const meter = el("progress", {
    max: cap,
    value: used,
    className: used >= cap ? "failed" : used >= nearlyFull * cap ? "pending" : "",
    ariaLabel: "Share of the cap",
  });
  return cell("usage", format(used), span("hint", ` of ${format(cap)}`), meter);
}

/**
 * @param {Spool} spool
 * @param {Caps} caps
 */
const rowOf = ({ name, queueCount, stats }, caps) =>
  el(
    "tr",
    {},
    cell("rest", link(toQueues(name), name, "open")),
    usage(queueCount, caps.queues),
    usage(stats.total, caps.messages),
    usage(stats.dataBytes, caps.dataBytes, bytes),
    stats.failed
      ? cell("number", link(toQueues(name, { order: "failed" }), count(stats.failed), "tally failed"))
      : cell("number zero", "0"),
    stats.visible ? cell("number", link(toQueues(name, { order: "age" }), duration(oldestAge(stats)))) : cell("number zero", "–"),
  );

/** @param {Identity} identity */
function planOf({ account: { name, plan, caps } }) {
  const capped = (/** @type {number} */ cap, format = count) => (cap ? format(cap) : "none");
  const terms = [
    ["account", name],
    ["plan", plan || "server's default"],
    ["cap on spools", capped(caps.spools)],
    ["cap on requests a second", capped(caps.requestsPerSecond)],
    ["cap on retention", capped(caps.retentionSeconds, duration)],
  ];
  return terms.map(([label, value]) => box("reading", el("strong", {}, value), span("hint", label)));
}

/**
 * @param {string} name
 * @param {string} reason
 */
const refusingRow = (name, reason) => el("tr", {}, cell("rest", name), el("td", { colSpan: 5, className: "problem" }, reason));

/**
 * @param {Usage} spool
 * @param {AbortSignal} signal
 */
async function usageRow({ name, queueCount = 0, stats, refusal }, signal) {
  const { caps } = me().account;
  if (stats) return rowOf({ name, queueCount, stats }, caps);
  if (refusal) return refusingRow(name, sentence(refusal));
  try {
    // Only its primary can count the queues of a key with patterns.
    return rowOf(await call("GET", spoolPath(name), { signal }), caps);
  } catch (error) {
    if (!(error instanceof Refusal) || error.status === 401) throw error;
    return refusingRow(name, error.message);
  }
}

/**
 * @param {Place} _place
 * @param {AbortSignal} signal
 */
export async function spoolsPage(_place, signal) {
  const finder = nameFilter("", () => list.restart());
  const headings = [
    heading("Spool", "rest"),
    ...["Queues", "Messages", "Payloads"].map((label) => heading(label)),
    ...["Failed", "Oldest"].map((label) => heading(label, "number")),
  ];
  const list = listing("Spools", headings, [finder], () => refresh());

  const refresh = await keepFresh(signal, async (signal) => {
    const query = { limit: pageSize, match: containing(finder.value.trim()), after: list.after() };
    /** @type {Page<Usage>} */
    const page = await call("GET", "/v1/spools", { query, signal });
    const rows = await Promise.all(page.items.map((spool) => usageRow(spool, signal)));
    list.show(rows, page.next, emptyState("No match", "This key may use no spool with that text in its name."));
  });
  return [box("title", el("h1", {}, "Spools and usage")), box("card legend plan", ...planOf(me())), list.element];
}
