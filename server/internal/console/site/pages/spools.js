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
 * Gives nothing for a spool that has just been deleted.
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Spool | never[]>}
 */
const describe = (name, signal) =>
  call("GET", spoolPath(name), { signal }).catch((error) =>
    error instanceof Refusal && error.status === 404 ? [] : Promise.reject(error),
  );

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
    const spools = (await Promise.all(names.slice(0, pageSize).map((name) => describe(name, signal)))).flat();
    listing.hidden = spools.length === 0;
    fill(plan, ...planOf(identity));
    fill(body, ...spools.map((spool) => rowOf(spool, identity.account.caps)));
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
