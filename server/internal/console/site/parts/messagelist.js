// Browses and searches a queue's messages. It leases none, and it holds still
// until asked, so that a row does not move while it is being read.

import { call, queuePath } from "../core/api.js";
import { box, button, cell, el, fill, heading, link, searchBox, span, table } from "../core/dom.js";
import { bytes, count, counted, reasonOf, relative, utc } from "../core/format.js";
import { remember, toMessage, toQueue } from "../core/places.js";
import { may } from "../core/session.js";
import { discard, recover } from "./messageactions.js";
import { attemptsOf, remarksOn } from "./messagefacts.js";
import { emptyState } from "./notices.js";
import { pager } from "./pager.js";
import { excerpt, visibly } from "./payload.js";

/** @import { Place } from "../core/places.js" */
/** @import { Message, SearchPage, State, Stats } from "../core/shapes.js" */

const pageSize = 50;

/** @type {(State | "")[]} */
const states = ["", "visible", "pending", "delayed", "failed", "unavailable"];

/** Where the user was, for coming back from a message. A search stays out of the address, as it may quote a payload. */
let view = { address: "", text: "", error: "", cursors: /** @type {string[]} */ ([]) };

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 * @param {() => Stats} stats The queue's latest.
 * @param {() => unknown} onchange
 */
export function messageList(place, signal, stats, onchange) {
  let state = states.find((name) => name === place.choices.get("state")) ?? "";
  if (view.address !== toQueue(place, state)) view = { address: toQueue(place, state), text: "", error: "", cursors: [] };
  /** @type {{message: Message, tick: HTMLInputElement}[]} */
  let rows = [];
  let search = new AbortController();

  const [tabs, selection, outcome, footer, body] = [box("tabs"), box("actions"), box(""), box("footer"), el("tbody")];
  const tickAll = el("input", { type: "checkbox", ariaLabel: "Select all on this page" });
  const headings = [
    heading("Id"),
    heading("State"),
    heading("Attempts", "number"),
    heading("Sent", "number"),
    heading("Size", "number"),
    heading("Payload", "rest"),
  ];
  const listing = table("Messages", may("manage") ? [heading(tickAll), ...headings] : headings, body);
  const finder = searchBox("Search payloads", view.text, (text) => restart(state, text));
  const errorFilter = box("footer");
  const element = el(
    "section",
    { className: "card messages" },
    box("toolbar", tabs, box("actions", selection, finder, button("Refresh", load))),
    errorFilter,
    listing,
    outcome,
    footer,
  );

  /**
   * @param {State | ""} chosen
   * @param {string} text
   */
  function restart(chosen, text, error = view.error) {
    state = chosen;
    view = { address: toQueue(place, state), text, error, cursors: [] };
    remember(view.address);
    showCounts();
    load();
  }

  function showCounts() {
    const offered = states.filter((name) => name !== "unavailable" || name === state || stats().unavailable > 0);
    const tab = (/** @type {State | ""} */ name) =>
      el(
        "button",
        {
          type: "button",
          className: `choose-${name || "all"}`,
          ariaPressed: String(name === state),
          onclick: () => restart(name, view.text),
        },
        name || "all",
        span(name === "failed" && stats().failed ? "tally failed" : "tally", count(stats()[name || "total"])),
      );
    fill(tabs, ...offered.map(tab));
    fill(
      errorFilter,
      !!view.error && span("error-filter", "Only those whose last error contains ", el("code", {}, ...visibly(view.error))),
      !!view.error && button("Any error", showAnyError),
    );
  }

  function showAnyError() {
    restart(state, view.text, "");
    finder.focus();
  }

  function showSelection() {
    const chosen = rows.filter(({ tick }) => tick.checked).map(({ message }) => message);
    const failed = chosen.filter((message) => message.state === "failed");
    const offer = (
      /** @type {string} */ verb,
      /** @type {typeof recover} */ action,
      /** @type {Message[]} */ messages,
      /** @type {string} */ style,
    ) =>
      messages.length > 0 &&
      button(`${verb} ${messages.length}`, async () => (await action(place.spool, messages)) && onchange(), style);
    tickAll.checked = chosen.length > 0 && chosen.length === rows.length;
    fill(selection, offer("Recover", recover, failed, "primary"), offer("Discard", discard, chosen, "danger"));
  }
  tickAll.onchange = () => {
    for (const { tick } of rows) tick.checked = tickAll.checked;
    showSelection();
  };

  /** @param {Message} message */
  function addRow(message) {
    const tick = el("input", { type: "checkbox", ariaLabel: `Select message ${message.id}`, onchange: showSelection });
    const [attempts, remarks] = [attemptsOf(message), remarksOn(place.spool, message)];
    rows.push({ message, tick });
    body.append(
      el(
        "tr",
        {},
        may("manage") && cell("", tick),
        cell("", link(toMessage(place, message.id, state), message.id, "open")),
        cell("", span(`key ${message.state}`, message.state), !!message.origin && span("badge", "dead letter")),
        cell(attempts ? "number attempts" : "number attempts zero", count(attempts)),
        cell("number", el("time", { title: utc(message.createdAt) }, relative(message.createdAt, stats().sampledAt))),
        cell("number", bytes(message.size)),
        cell("rest excerpt", ...excerpt(message, view.text)),
      ),
    );
    if (remarks.length > 0) {
      const colSpan = headings.length + Number(may("manage"));
      body.append(el("tr", { className: "remarks" }, el("td", { colSpan }, box("", ...remarks))));
    }
  }

  function nothingFound() {
    const kind = state ? `${state} message` : "message";
    if (view.cursors.length) return emptyState("Nothing further", `No ${kind} follows those of the page before.`);
    if (view.text) return emptyState("No match", `No ${kind} contains that text.${state ? " Try the other states." : ""}`);
    if (view.error) return emptyState("No match", `No ${kind} has that error.`);
    if (state) return emptyState(`No ${kind}s`, "Choose another state to see the rest of the queue.");
    return emptyState(
      "The queue is empty",
      "Messages show here from their send until they are acked. Looking at one does not lease it.",
    );
  }

  /** The server searches a bounded stretch at a time, so this goes on until the page is full. */
  async function load() {
    search.abort();
    const own = (search = new AbortController());
    let [next, searched, problem] = [view.cursors.at(-1), 0, ""];
    const clear = () => {
      rows = [];
      body.replaceChildren();
      outcome.replaceChildren();
    };
    element.ariaBusy = "true";
    try {
      do {
        const json = { text: view.text, error: view.error, state, after: next, limit: pageSize - (searched && rows.length) };
        /** @type {SearchPage} */
        const page = await call("POST", `${queuePath(place)}/search`, { json, signal: AbortSignal.any([signal, own.signal]) });
        if (searched === 0) clear();
        page.items.forEach(addRow);
        [next, searched] = [page.next, searched + page.searched];
        listing.hidden = rows.length === 0;
        showSelection();
        if (next && rows.length < pageSize) {
          fill(
            footer,
            span("", `Searching: ${counted(searched, "message")} so far`),
            box(
              "actions",
              button("Stop", () => own.abort()),
            ),
          );
        }
      } while (next && rows.length < pageSize);
    } catch (error) {
      if (signal.aborted || own !== search) return;
      if (searched === 0) clear();
      if (!own.signal.aborted) problem = reasonOf(error);
    }
    const summary = view.text
      ? `${counted(rows.length, "match", "matches")} in ${counted(searched, "message")} searched`
      : `${counted(rows.length, "message")}, oldest first`;
    listing.hidden = rows.length === 0;
    showSelection();
    fill(
      outcome,
      problem
        ? emptyState("The messages could not be listed", problem, button("Try again", load))
        : !rows.length && !next && nothingFound(),
    );
    fill(
      footer,
      (rows.length > 0 || searched > 0 || view.cursors.length > 0) && span("", summary),
      pager(view.cursors, next, load),
    );
    element.ariaBusy = "false";
  }

  return {
    element,
    load,
    /**
     * @param {State | ""} chosen
     * @param {string} error What the last error must contain, if anything.
     */
    show(chosen, error) {
      finder.value = "";
      restart(chosen, "", error);
      element.scrollIntoView({ block: "nearest" });
    },
    /** Follows the queue's counts, and fills a list that was empty. */
    update() {
      showCounts();
      const narrowed = view.text || view.error || view.cursors.length > 0;
      if (element.ariaBusy === "false" && !rows.length && !narrowed && stats()[state || "total"] > 0) load();
    },
  };
}
