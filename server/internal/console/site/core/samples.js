// The recent stats of the spools and queues that have been on screen. The
// server keeps none, so they start when the console first looks.

import { oldestAge } from "./format.js";

/** @import { Stats } from "./shapes.js" */

/**
 * @typedef {object} Sample
 * @property {number} at In seconds, by the server's clock.
 * @property {Stats} stats
 * @property {number} age
 * @property {{sent: number, acked: number, nacked: number}} [rates] Absent after a gap.
 */

const keptSeconds = 15 * 60;
const keptSubjects = 200;
const gapSeconds = 45;

/** @type {Map<string, Sample[]>} Least recently used first. */
const subjects = new Map();

/**
 * Adds a sample, and returns all of the subject's, oldest first.
 * @param {string} subject A queue's uid, or a spool's path.
 * @param {Stats} stats
 */
export function record(subject, stats) {
  const at = Date.parse(stats.sampledAt) / 1000;
  const samples = (subjects.get(subject) ?? []).filter((sample) => at - keptSeconds <= sample.at && sample.at < at);
  samples.push({ at, stats, age: oldestAge(stats), rates: ratesSince(samples, at, stats) });
  subjects.delete(subject);
  subjects.set(subject, samples);
  if (subjects.size > keptSubjects) subjects.delete([...subjects.keys()][0]);
  return samples;
}

/**
 * A rate over less than a second would be mostly noise.
 * @param {Sample[]} samples
 * @param {number} at
 * @param {Stats} stats
 */
function ratesSince(samples, at, stats) {
  const base = samples.findLast((sample) => at - sample.at >= 1);
  if (!base || at - base.at > gapSeconds) return undefined;
  const rate = (/** @type {"addedTotal" | "ackedTotal" | "nackedTotal"} */ counter) =>
    Math.max(0, stats[counter] - base.stats[counter]) / (at - base.at);
  return { sent: rate("addedTotal"), acked: rate("ackedTotal"), nacked: rate("nackedTotal") };
}

/**
 * Splits samples where the console was not looking.
 * @param {Sample[]} samples
 */
export function unbrokenRuns(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.at - samples[i - 1].at > gapSeconds) runs.push([]);
    runs[runs.length - 1].push(sample);
  });
  return runs;
}

export const forgetSamples = () => subjects.clear();
