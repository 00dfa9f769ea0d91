// A queue's purges and deletions, as history has them.

import { call, queuePath } from "../core/api.js";
import { count, counted, utc } from "../core/format.js";

/** @import { Page } from "../core/shapes.js" */

/**
 * @typedef {object} Purge
 * @property {string} position
 * @property {string} time
 * @property {"purged" | "queue_deleted"} kind
 * @property {number} [messages]
 * @property {boolean} kept
 * @property {number} sentBack
 * @property {string} [into]
 * @property {boolean} undone
 */

/**
 * The latest 100, newest first.
 * @param {{spool: string, queue: string}} place
 * @param {AbortSignal} signal
 * @returns {Promise<Page<Purge>>}
 */
export const listPurges = (place, signal) => call("GET", `${queuePath(place)}/purges`, { signal });

/** @param {Purge} purge */
export const canUndo = ({ kept, undone }) => kept && !undone;

/** @param {Purge} purge */
export const purgeTitle = ({ kind, time }) => `${kind === "purged" ? "purge" : "deletion"} of ${utc(time)}`;

/** @param {Purge} purge */
export function purgeStanding({ messages, kept, sentBack, into = "another queue", undone }) {
  const removed = messages === undefined ? "" : `It removed ${counted(messages, "message")}. `;
  if (undone) return `${removed}It has been undone, into ${into}.`;
  const begun = sentBack > 0 ? `An undo stopped after sending ${count(sentBack)} to ${into}. ` : "";
  return `${removed}${begun}${kept ? "" : "History does not have its payloads."}`.trim();
}

/** @param {Page<Purge>} page */
export const earlierPurges = ({ next }) => !!next && "There are earlier ones, which “bobbin purges” lists.";
