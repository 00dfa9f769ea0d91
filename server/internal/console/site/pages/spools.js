// The account's spools, and how much of its plan they use.

import { call, Refusal, spoolPath } from "../core/api.js";
import { box, cell, el, fill, heading, link, searchBox, span, table } from "../core/dom.js";
import { bytes, count, duration, oldestAge } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toQueues } from "../core/places.js";
import { identify } from "../core/session.js";
import { emptyState } from "../parts/notices.js";
import { pager } from "../parts/pager.js";

/** @import { Caps, Identity, Spool } from "../core/shapes.js" */

// Each spool on show costs a request.
const pageSize = 20;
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
 * A spool that cannot answer says so in its row, and does not hide the others.
 * @param {string} name
 * @param {Caps} caps
 * @param {AbortSignal} signal
 */
async function fetchRow(name, caps, signal) {
  try {
    return rowOf(await call("GET", spoolPath(name), { signal }), caps);
  } catch (error) {
    if (!(error instanceof Refusal) || (error.status !== 404 && error.status !== 503)) throw error;
    return el("tr", {}, cell("rest", name), el("td", { colSpan: 5, className: "problem" }, error.message));
  }
}

/** @param {AbortSignal} signal */
export async function spoolsPage(signal) {
  let filter = "";
  /** @type {string[]} */
  const cursors = [];
  const [plan, outcome, footer, body] = [box("card legend plan"), box(""), box("footer"), el("tbody")];
  const headings = [
    heading("Spool", "rest"),
    heading("Queues"),
    heading("Messages"),
    heading("Payloads"),
    heading("Failed", "number"),
    heading("Oldest", "number"),
  ];
  const listing = table("Spools", headings, body);

  const refresh = await keepFresh(signal, async (signal) => {
    const identity = await identify(signal);
    const names = identity.spools.filter((name) => name.toLowerCase().includes(filter) && name > (cursors.at(-1) ?? ""));
    const rows = await Promise.all(names.slice(0, pageSize).map((name) => fetchRow(name, identity.account.caps, signal)));
    listing.hidden = rows.length === 0;
    fill(plan, ...planOf(identity));
    fill(body, ...rows);
    fill(outcome, listing.hidden && emptyState("No match", "This key may use no spool with that text in its name."));
    fill(
      footer,
      pager(cursors, names.length > pageSize ? names[pageSize - 1] : undefined, () => refresh()),
    );
  });
  const finder = searchBox("Filter by name", "", (text) => {
    [filter, cursors.length] = [text.trim().toLowerCase(), 0];
    refresh();
  });

  return [
    box("title", el("h1", {}, "Spools and usage")),
    plan,
    el("section", { className: "card" }, box("toolbar", el("h2", {}, "Spools"), finder), listing, outcome, footer),
  ];
}
