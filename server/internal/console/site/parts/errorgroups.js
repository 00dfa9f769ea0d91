// A queue's failed messages and dead letters, grouped by the error that was recorded.

import { call, queuePath, Refusal } from "../core/api.js";
import { box, button, el, fill, link, span } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { toMessage, toQueue } from "../core/places.js";
import { visibly } from "./payload.js";
import { discardWithError, recoverWithError, redriveWithError } from "./queueactions.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Place } from "../core/places.js" */
/** @import { Queue, State } from "../core/shapes.js" */
/** @import { Action } from "./queueactions.js" */

/**
 * @typedef {object} ErrorGroup
 * @property {string} [error]
 * @property {string} [origin]
 * @property {boolean} failed
 * @property {number} messages
 * @property {number} fewestAttempts
 * @property {number} mostAttempts
 * @property {string} first
 */

/** @typedef {{items: ErrorGroup[], failed: number, deadLetters: number, matches?: number}} ErrorGroups */

const shownAtFirst = 5;

/** @type {ErrorGroups} */
const none = { items: [], failed: 0, deadLetters: 0 };

/** @param {ErrorGroup} group */
const attempts = ({ fewestAttempts, mostAttempts }) =>
  `${fewestAttempts < mostAttempts ? `${count(fewestAttempts)} to ` : ""}${counted(mostAttempts, "attempt")}`;

/**
 * @param {Place} place
 * @param {(label: string, action: Action, style?: string) => Child} offer
 * @param {(state: State | "", error: string) => void} list
 */
export function errorGroups(place, offer, list) {
  const element = el("section", { className: "card", hidden: true });
  let [found, problem, loadedFor, unfolded] = [none, "", "", false];

  /** @param {ErrorGroup} group */
  function item(group) {
    const { error, origin, failed, messages, first } = group;
    const state = failed ? "failed" : "";
    const summary = span(
      "hint below",
      counted(messages, failed ? "failed message" : "dead letter"),
      ...(origin ? [" from ", link(toQueue({ spool: place.spool, queue: origin }), origin)] : []),
      `, after ${attempts(group)}. `,
      link(toMessage(place, first, state), "Open the oldest"),
    );
    const actions = error
      ? [
          button("List these", () => list(state, error)),
          failed && offer("Recover these", recoverWithError(error)),
          failed ? offer("Discard these", discardWithError(error), "danger") : offer("Send these back", redriveWithError(error)),
        ]
      : [];
    const title = error ? el("code", {}, ...visibly(error)) : span("", "No error was recorded");
    const row = el("li", {}, box("what", title, summary), box("actions", ...actions));
    // A row keeps its nodes only while it is the same group, so that a button never turns into that of another.
    row.className = `group-${encodeURIComponent(JSON.stringify([error, origin, failed]))}`;
    return row;
  }

  function draw() {
    const shown = unfolded ? found.items : found.items.slice(0, shownAtFirst);
    const others = found.failed + found.deadLetters - shown.reduce((sum, group) => sum + group.messages, 0);
    const toggle = button(unfolded ? "Show fewer errors" : "Show more errors", () => {
      unfolded = !unfolded;
      draw();
    });
    element.hidden = shown.length === 0 && !problem;
    fill(
      element,
      box("toolbar", el("h2", {}, "Errors"), found.items.length > shownAtFirst && toggle),
      el("ul", { className: "errors" }, ...shown.map(item)),
      others > 0 && box("footer", `${counted(others, "more message has", "more messages have")} other errors.`),
      !!problem && box("footer", problem),
    );
  }

  return {
    element,
    /**
     * The server goes through the whole queue for this, so it is asked only when the answer may differ.
     * @param {Queue} queue
     * @param {boolean} getsDeadLetters
     * @param {AbortSignal} signal
     */
    async update({ uid, stats }, getsDeadLetters, signal) {
      const { failedTotal } = /** @type {Record<string, unknown>} */ (stats);
      const traffic = getsDeadLetters || found.deadLetters > 0 ? [stats.total, stats.addedTotal, stats.nackedTotal] : [];
      const version = JSON.stringify([uid, stats.failed, failedTotal, traffic]);
      if (version === loadedFor) return;
      try {
        found = stats.total > 0 ? await call("GET", `${queuePath(place)}/errors`, { signal }) : none;
        [problem, loadedFor] = ["", version];
      } catch (error) {
        // The rest of the page is still of use, as when a policy keeps the key from the messages.
        if (!(error instanceof Refusal)) throw error;
        [found, problem, loadedFor] = [none, error.message, error.status === 403 ? version : ""];
      }
      draw();
    },
    /** Has the next update ask, as after an act that may bring dead letters back. */
    forget: () => void (loadedFor = ""),
  };
}
