// Sends a queue's old messages again: those of a range of time, or of a purge.

import { queuePath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { bytes, count, counted } from "../core/format.js";
import { field, input, option } from "./dialog.js";
import { callout } from "./notices.js";
import { canUndo, earlierPurges, listPurges, purgeStanding, purgeTitle } from "./purges.js";
import { rangeFields, serverNow, withPayloads } from "./replayrange.js";
import { askToReplay } from "./replayrun.js";

/** @import { Page } from "../core/shapes.js" */
/** @import { Purge } from "./purges.js" */
/** @import { Progress } from "./replayrun.js" */

/** @typedef {{spool: string, queue: string}} QueuePlace */

const defaultRangeMillis = 3_600_000;

/**
 * @param {QueuePlace} place
 * @param {ReturnType<typeof rangeFields>} range
 * @param {Page<Purge>} purges
 * @param {Purge} [preferred]
 */
function fields(place, range, purges, preferred) {
  const byTime = input("what", { type: "radio", checked: !preferred });
  const undos = purges.items.map((purge) => ({
    purge,
    radio: input("what", { type: "radio", checked: purge === preferred, disabled: !canUndo(purge) }),
  }));
  const into = input("into", { placeholder: place.queue });
  range.show(byTime.checked);
  return {
    choices: el(
      "fieldset",
      { onchange: () => range.show(byTime.checked) },
      option("What was sent to it in a range of time", byTime),
      range.element,
      undos.length > 0 &&
        box(
          "undos",
          ...undos.map(({ purge, radio }) => option(`Undo the ${purgeTitle(purge)}`, radio, purgeStanding(purge))),
          earlierPurges(purges),
        ),
      field("Into queue", into),
    ),
    async readTerms() {
      const position = undos.find(({ radio }) => radio.checked)?.purge.position;
      return { into: into.value.trim(), ...(position ? { undo: true, position } : await range.terms()) };
    },
  };
}

/** @param {Progress} plan */
function describe({ total, bytes: size, into, undoes, createsQueue, schedules, sentBefore, alreadyUndone }) {
  if (alreadyUndone) return callout("plain", [`That has been undone already, into ${into}, so there is nothing to send.`]);
  if (total === 0 && !createsQueue) return undefined;
  return callout("warn", [
    el("strong", {}, `This would send ${counted(total, "message")} (${bytes(size)}) to ${into}.`),
    !!sentBefore && ` That leaves out the ${count(sentBefore)} sent before.`,
    createsQueue && ` The queue is created again, with its old settings${schedules ? ` and ${counted(schedules, "schedule")}` : ""}.`,
    " Workers get them as new messages, even those that they have handled.",
    undoes && " Each keeps its last error, and a dead letter its origin. Those that had failed are delivered again.",
  ]);
}

/**
 * @param {QueuePlace} place
 * @param {boolean} undoing Starts with the latest purge or deletion chosen, or the one at the position.
 * @returns {Promise<boolean>} Whether anything may have changed.
 */
export const replay = (place, undoing, position = "") =>
  withPayloads(place.spool, async (since) => {
    const [now, purges] = await Promise.all([serverNow(place.spool), listPurges(place, new AbortController().signal)]);
    const preferred = purges.items.find((purge) => undoing && canUndo(purge) && (!position || purge.position === position));
    return askToReplay({
      title: `Replay ${place.queue}`,
      purpose: "Sends old messages again, in their first order and under new ids.",
      path: `${queuePath(place)}/replay`,
      ...fields(place, rangeFields(place.spool, since, { start: now - defaultRangeMillis }), purges, preferred),
      pinned: ({ into }) => ({ into }),
      describe,
      summary: (messages, { into }) => `Sent ${messages} to ${into}.`,
    });
  });
