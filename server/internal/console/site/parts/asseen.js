// Asks before an act on a whole queue, which then takes no more than the question showed.

import { call, queuePath, Refusal } from "../core/api.js";
import { el } from "../core/dom.js";
import { reasonOf } from "../core/format.js";
import { ask, input, option } from "./dialog.js";
import { callout, notify } from "./notices.js";

/** @import { Queue } from "../core/shapes.js" */
/** @import { Form } from "./dialog.js" */

/**
 * @typedef {Omit<Form, "submit"> & {submit: (seen: Record<string, string | undefined>) => Promise<string>}} Question
 *   Its submit must add `seen` to the query of its request.
 */

/** What would make an act take more, with the counts of a queue that rise when it happens. */
const changes = {
  arrivals: {
    totals: ["addedTotal"],
    news: "More messages have arrived.",
    waiver: "Include any more that arrive before I confirm",
  },
  failures: {
    totals: ["failedTotal"],
    news: "More messages have failed.",
    waiver: "Include any more that fail before I confirm",
  },
  errors: {
    totals: ["addedTotal", "failedTotal", "nackedTotal"],
    news: "More messages have arrived, failed or been nacked.",
    waiver: "Include any more that have this error when I confirm",
  },
};

/**
 * @param {Queue} queue
 * @param {keyof typeof changes} watched
 * @param {Question} question
 * @param {string} reason The kind of refusal that the last answer met, if any.
 * @returns {Promise<{tried: boolean, refusal: string}>}
 */
async function askOnce(queue, watched, question, reason) {
  const waiver = input("waiver", { type: "checkbox" });
  const news = reason === "queue_replaced" ? "The queue was deleted and made again." : changes[watched].news;
  const stats = /** @type {Record<string, unknown>} */ (queue.stats);
  const totals = Object.fromEntries(changes[watched].totals.map((name) => [name, String(stats[name])]));
  let refusal = "";
  const tried = await ask({
    ...question,
    content: [
      !!reason && Object.assign(callout("warn", [el("strong", {}, news), " Nothing was done. This is how it stands now."]), { role: "alert" }),
      ...question.content,
      // A busy queue may never hold still.
      reason === "queue_changed" && option(changes[watched].waiver, waiver),
    ],
    async submit() {
      try {
        return await question.submit({ uid: queue.uid, ...(waiver.checked ? {} : totals) });
      } catch (error) {
        if (!(error instanceof Refusal && error.status === 412)) throw error;
        refusal = error.kind;
        return undefined;
      }
    },
  });
  return { tried, refusal };
}

/**
 * The server refuses the act if the queue has changed since it was shown, and the question is then put again.
 * @param {{spool: string, queue: string}} place
 * @param {Queue} queue
 * @param {keyof typeof changes} watched
 * @param {(queue: Queue) => Question | Promise<Question>} questionFor
 * @returns {Promise<boolean>} Whether anything may have changed.
 */
export async function askAsSeen(place, queue, watched, questionFor) {
  const address = location.hash;
  try {
    for (let reason = ""; ; ) {
      const question = await questionFor(queue);
      if (location.hash !== address) return false;
      const { tried, refusal } = await askOnce(queue, watched, question, reason);
      if (!refusal) return tried || !!reason;
      [queue, reason] = [await call("GET", queuePath(place), { readOnly: true }), refusal];
    }
  } catch (error) {
    notify(`Nothing was done. ${reasonOf(error)}`);
    return true;
  }
}
