// Keeps a page up to date.

import { clearTrouble, showTrouble } from "../parts/notices.js";
import { Refusal } from "./api.js";
import { reasonOf } from "./format.js";

const intervalMillis = 2000;
// A slow answer stretches the interval, so that open consoles do not keep a struggling server busy.
const restFactor = 10;
const maxIntervalMillis = 10_000;

/**
 * Runs load, which throws if the first try fails, and then again and again
 * until the signal ends. It rests while the tab is hidden.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<void>} load
 * @returns {Promise<() => Promise<void>>} A way to refresh at once.
 */
export async function keepFresh(signal, load) {
  let timer = 0;
  let round = new AbortController();
  let freshAt = new Date();

  async function refresh() {
    clearTimeout(timer);
    round.abort(); // An older answer must not overwrite a newer one.
    round = new AbortController();
    const current = AbortSignal.any([signal, round.signal]);
    const start = performance.now();
    if (current.aborted || document.hidden) return;
    try {
      await load(current);
      freshAt = new Date();
      clearTrouble("page");
    } catch (error) {
      if (!current.aborted) report(error, freshAt);
    }
    if (!current.aborted) {
      timer = setTimeout(
        refresh,
        Math.min(Math.max(intervalMillis, restFactor * (performance.now() - start)), maxIntervalMillis),
      );
    }
  }

  await load(signal);
  timer = setTimeout(refresh, intervalMillis);
  document.addEventListener("visibilitychange", refresh, { signal });
  return refresh;
}

/**
 * @param {unknown} error
 * @param {Date} freshAt
 */
function report(error, freshAt) {
  if (error instanceof Refusal && (error.status === 401 || error.status === 404)) {
    dispatchEvent(new Event("pagegone"));
  } else {
    showTrouble("page", `${reasonOf(error)} What you see is from ${freshAt.toLocaleTimeString()}; trying again.`);
  }
}
