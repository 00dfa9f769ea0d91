// Gives one subscription what was published to its topic in the past.

import { subscriptionPath } from "../core/api.js";
import { el } from "../core/dom.js";
import { bytes, counted } from "../core/format.js";
import { callout } from "./notices.js";
import { rangeFields, withPayloads } from "./replayrange.js";
import { askToReplay } from "./replayrun.js";

/** @import { Subscription } from "../core/shapes.js" */

/**
 * @param {{spool: string, topic: string}} place
 * @param {Subscription} subscription
 */
export const replayTopic = (place, { id, queue, url, filter }) =>
  withPayloads(place.spool, (since) => {
    const range = rangeFields(place.spool, since, { openEnd: "when it subscribed, so that it gets nothing twice" });
    const target = filter ? `the filter of ${queue ?? url}` : (queue ?? url);
    return askToReplay({
      title: `Replay ${place.topic} to ${queue ?? url}`,
      purpose: "Gives this subscription, and no other, what was published in a range of time.",
      path: `${subscriptionPath(place, id)}/replay`,
      choices: el("fieldset", {}, range.element),
      readTerms: range.terms,
      describe({ total, bytes: size }) {
        if (total === 0) return undefined;
        return callout("warn", [
          el("strong", {}, `This would send ${counted(total, "message")} (${bytes(size)}) to ${target}.`),
          !!filter && " Only those that pass it are delivered.",
          " They arrive behind what it has already.",
        ]);
      },
      summary: (messages) => `Sent ${messages} to ${target}.`,
    });
  });
