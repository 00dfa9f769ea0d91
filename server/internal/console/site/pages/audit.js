// Who changed what, newest first.

import { call } from "../core/api.js";
import { box, cell, el, heading, link, menu, span } from "../core/dom.js";
import { count, counted, utc } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toAudit } from "../core/places.js";
import { isOperator, serverTime } from "../core/session.js";
import { visibly } from "../core/text.js";
import { field, input } from "../parts/dialog.js";
import { listing, pageSize, row } from "../parts/listing.js";
import { emptyState } from "../parts/notices.js";

/** @import { Place } from "../core/places.js" */
/** @import { Act, Page } from "../core/shapes.js" */

// The server gives the oldest first. So the page reads on to the end, a few requests at each refresh, and keeps the latest.
const keptActs = 1000;
const requestsPerRefresh = 10;

const day = 86_400;

/** @type {Record<string, {label: string, seconds: number}>} */
const periods = {
  "1h": { label: "last hour", seconds: 3600 },
  "1d": { label: "last day", seconds: day },
  "7d": { label: "last 7 days", seconds: 7 * day },
  "30d": { label: "last 30 days", seconds: 30 * day },
  all: { label: "all", seconds: 0 },
};

/** @type {Record<string, string>} */
const tones = { done: "good", refused: "bad", unknown: "warn" };

/** @param {Act} act */
const rowOf = ({ time, action, outcome, key, from, api, account, spool, target, detail = "", skipped }) =>
  row(
    cell("lead", el("strong", {}, ...visibly(action))),
    cell("", utc(time)),
    cell("", span(`key ${tones[outcome]}`, outcome)),
    cell(
      "wraps",
      ...visibly([isOperator() && account, spool, target].filter(Boolean).join("/")),
      span("hint below", ...visibly(detail)),
      !!skipped && span("hint below", `${counted(skipped, "act")} before this one went unrecorded.`),
    ),
    cell("", key ? link(toAudit({ key }), key, "open id") : "no key", span("hint below", [from, api].filter(Boolean).join(", "))),
  );

/**
 * @param {URLSearchParams} choices
 * @param {string} period
 */
function filterForm(choices, period) {
  const text = (/** @type {string} */ name, placeholder = "any") =>
    input(name, { defaultValue: choices.get(name) ?? "", placeholder });
  const outcomes = ["", ...Object.keys(tones)];
  const form = el(
    "form",
    { className: "card filters", role: "search" },
    field(
      "Period",
      menu(
        "period",
        Object.entries(periods).map(([name, { label }]) => [name, label]),
        period,
      ),
    ),
    field("Action", text("action", "queue.purge")),
    field(
      "Outcome",
      menu(
        "outcome",
        outcomes.map((name) => [name, name || "any"]),
        choices.get("outcome") ?? "",
      ),
    ),
    isOperator() && field("Account", text("account")),
    field("Spool", text("spool")),
    field("Target", text("target")),
    field("By the key", text("key")),
    el("button", { type: "submit" }, "Filter"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = toAudit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()])));
  };
  return form;
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function auditPage({ choices }, signal) {
  const period = Object.keys(periods).find((name) => name === choices.get("period")) ?? "7d";
  const { seconds } = periods[period];
  const filters = ["action", "outcome", "account", "spool", "target", "key"].map((name) => [name, choices.get(name)]);
  const query = { ...Object.fromEntries(filters), since: seconds && serverTime(-seconds), limit: keptActs };
  /** @type {Act[]} Newest first. */
  let acts = [];
  let [after, total] = ["", 0];

  /**
   * Resolves to whether it has reached the end of the log.
   * @param {AbortSignal} signal
   */
  async function readOn(signal) {
    for (let i = 0; i < requestsPerRefresh; i++) {
      /** @type {Page<Act>} */
      const { items, next } = await call("GET", "/admin/v1/audit", { query: { ...query, after }, signal });
      after = next ?? items.at(-1)?.position ?? after;
      acts = [...items.toReversed(), ...acts].slice(0, keptActs);
      total += items.length;
      if (!next) return true;
    }
    return false;
  }

  const headings = ["Action", "Time", "Outcome", "On", "By"].map((text) => heading(text));
  const list = listing("Acts", headings, [], () => refresh());
  const refresh = await keepFresh(signal, async (signal) => {
    const whole = await readOn(signal);
    const older = acts.filter(({ position }) => Number(position) < Number(list.after() ?? Infinity));
    const extent =
      total > acts.length
        ? `The latest ${count(acts.length)} of ${count(total)} acts; filter to see others.`
        : `${counted(total, "act")}, newest first.`;
    list.show(
      older.slice(0, pageSize).map(rowOf),
      older.length > pageSize ? older[pageSize - 1].position : undefined,
      whole
        ? emptyState("No acts", "Nothing matches in that period.")
        : emptyState("Reading the log", "Nothing has matched so far."),
      whole ? total > 0 && extent : span("problem", "The log is still being read, so newer acts may follow."),
    );
  });
  return [box("title", el("h1", {}, "Audit log")), filterForm(choices, period), list.element];
}
