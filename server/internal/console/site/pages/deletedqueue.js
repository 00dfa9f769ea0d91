// A queue that has been deleted: when, and what history has of it.

import { Refusal } from "../core/api.js";
import { box, button, crumbs, el, link, span } from "../core/dom.js";
import { utc } from "../core/format.js";
import { toQueues } from "../core/places.js";
import { may } from "../core/session.js";
import { callout } from "../parts/notices.js";
import { canUndo, earlierPurges, listPurges, purgeStanding, purgeTitle } from "../parts/purges.js";
import { findByID } from "../parts/queueactions.js";
import { replay } from "../parts/replay.js";

/** @import { Place } from "../core/places.js" */
/** @import { Purge } from "../parts/purges.js" */

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 * @returns {Promise<Node[] | undefined>} Nothing, unless the key can see that there was such a queue.
 */
export async function deletedQueuePage(place, signal) {
  const purges = await listPurges(place, signal).catch((error) => {
    if (!(error instanceof Refusal && [403, 409].includes(error.status))) throw error;
  });
  const deletion = purges?.items.find(({ kind }) => kind === "queue_deleted");
  if (!purges || !deletion) return undefined;

  /**
   * @param {string} label
   * @param {Purge} purge
   */
  const undo = (label, purge, style = "") =>
    may("manage") &&
    canUndo(purge) &&
    button(label, async () => (await replay(place, true, purge.position)) && dispatchEvent(new Event("hashchange")), style);
  const items = purges.items.map((purge) =>
    el(
      "li",
      {},
      box("what", el("strong", {}, `The ${purgeTitle(purge)}`), span("hint below", purgeStanding(purge))),
      box("actions", undo("Undo", purge)),
    ),
  );
  return [
    crumbs(link("#/spools", "Spools"), link(toQueues(place.spool), place.spool)),
    box(
      "title",
      el("h1", {}, place.queue),
      span("badge", "deleted"),
      box(
        "actions",
        button("Find by id", () => findByID(place)),
      ),
    ),
    callout(
      "warn",
      [el("strong", {}, `This queue was deleted at ${utc(deletion.time)}.`), " Its messages can still be found by id, each with its history."],
      undo("Undo the deletion", deletion, "primary"),
    ),
    el(
      "section",
      { className: "card" },
      box("toolbar", el("h2", {}, "Purges and deletions")),
      el("ul", { className: "purges" }, ...items),
      box("footer", earlierPurges(purges)),
    ),
  ];
}
