// A queue's tags and policy.

import { queuePath, queueUID } from "../core/api.js";
import { keepFresh } from "../core/live.js";
import { propertyCards } from "../parts/properties.js";
import { queueHead } from "../parts/tabs.js";

/** @import { Place } from "../core/places.js" */

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function propertiesPage(place, signal) {
  const cards = propertyCards(queuePath(place), place.queue, () => refresh());
  const refresh = await keepFresh(signal, async (signal) => cards.load(signal, await queueUID(place, signal)));
  return [...queueHead(place), cards.element];
}
