// The dialog of any replay: a dry run first, then the same messages for real.

import { call, stream } from "../core/api.js";
import { button, el, fill, span } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { ask } from "./dialog.js";
import { callout } from "./notices.js";

/** @import { Replay } from "../core/shapes.js" */

/** @typedef {Replay & {sentBefore?: number, alreadyUndone?: boolean, schedules?: number}} Progress */

/**
 * @typedef {object} ReplayForm
 * @property {string} title
 * @property {string} purpose
 * @property {string} path
 * @property {HTMLFieldSetElement} choices
 * @property {() => Promise<object>} readTerms
 * @property {(plan: Progress) => object} [pinned] The terms that the dry run settles for the real one.
 * @property {(plan: Progress) => HTMLElement | undefined} describe Returns nothing if no message matches.
 * @property {(messages: string, plan: Progress) => string} summary
 */

/** @param {ReplayForm} form */
export function askToReplay({ title, purpose, path, choices, readTerms, pinned, describe, summary }) {
  const [verb, outcome] = [span("", "Dry run"), el("div", { role: "status" })];
  /** @type {{terms: object, plan: Progress, total: number, sent: number, after?: string} | undefined} */
  let planned;
  choices.oninput = () => {
    [planned, verb.textContent] = [undefined, "Dry run"];
    fill(outcome);
  };

  async function dryRun() {
    const terms = await readTerms();
    /** @type {Progress} */
    const plan = await call("POST", path, { json: { ...terms, dryRun: true }, readOnly: true });
    fill(outcome, describe(plan) ?? callout("plain", ["No message matches, so there is nothing to send."]));
    if (plan.total > 0 || plan.createsQueue) {
      const sent = plan.sentBefore ?? 0;
      planned = { terms: { ...terms, ...pinned?.(plan) }, plan, total: sent + plan.total, sent };
      verb.textContent = `Send ${counted(plan.total, "message")}`;
    }
    return "";
  }

  /**
   * @param {NonNullable<typeof planned>} run
   * @param {AbortSignal} closed
   */
  async function send(run, closed) {
    const [stop, before] = [new AbortController(), run.sent];
    const signal = AbortSignal.any([closed, stop.signal]);
    try {
      // The server knows how far it has come, except in a cluster that still writes format 1, which needs `after`.
      for await (const line of stream(path, { ...run.terms, after: run.after }, signal)) {
        const { sent, sentBefore = before, last, done } = /** @type {Progress} */ (line);
        [run.sent, run.after] = [sentBefore + sent, last];
        if (done) return summary(counted(run.sent, "message"), run.plan);
        const bar = el("progress", { max: Math.max(run.total, 1), value: run.sent, ariaLabel: "Messages sent" });
        const halt = button("Stop", () => stop.abort());
        fill(outcome, callout("plain", [`Sent ${count(run.sent)} of ${count(run.total)}.`], bar, halt));
      }
      throw new Error("The connection broke.");
    } catch (error) {
      const reached = `The replay stopped after at least ${count(run.sent)} of ${counted(run.total, "message")}.`;
      fill(outcome, callout("warn", [el("strong", {}, reached), " Going on sends only those that have not been sent."]));
      verb.textContent = "Send the rest";
      if (!signal.aborted) throw error;
      return closed.aborted ? reached : "";
    }
  }

  return ask({
    title,
    content: [el("p", {}, purpose), choices, outcome],
    verb,
    async submit(closed) {
      const focused = document.activeElement;
      choices.disabled = true;
      try {
        return await (planned ? send(planned, closed) : dryRun());
      } finally {
        choices.disabled = false;
        if (focused instanceof HTMLElement) focused.focus();
      }
    },
  });
}
