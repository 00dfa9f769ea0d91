// Fetches a queue, whichever API has named it.

import { call, queuePath, Refusal } from "../core/api.js";

/**
 * SQS allows longer names than the native API does, which refuses such a name as
 * malformed once its queue has gone. To the console that queue is just missing.
 * @param {{spool: string, queue: string}} place
 * @param {AbortSignal} signal
 * @returns {Promise<import("../core/shapes.js").Queue>}
 */
export async function describeQueue(place, signal) {
  try {
    return await call("GET", queuePath(place), { signal });
  } catch (error) {
    if (error instanceof Refusal && error.kind === "invalid_request") throw new Refusal(404, "queue_not_found", error.message);
    throw error;
  }
}
