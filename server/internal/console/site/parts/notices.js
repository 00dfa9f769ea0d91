// What the console tells the user, beside the data.

import { box, el, fill } from "../core/dom.js";

/** @import { Child } from "../core/dom.js" */

const noticeMillis = 6000;

export const notices = el("div", { className: "notices", role: "status" });
export const troubles = el("div", { className: "troubles", role: "alert" });

/**
 * Says for a moment that something is done.
 * @param {string} text
 */
export function notify(text) {
  const notice = box("notice", text);
  notices.replaceChildren(notice);
  setTimeout(() => notice.remove(), noticeMillis);
}

/** @type {Map<string, string>} */
const standing = new Map();

const drawTroubles = () => fill(troubles, ...[...standing.values()].map((text) => el("p", {}, text)));

/**
 * Shows a banner until its source clears it.
 * @param {"page" | "health"} source
 * @param {string} text
 */
export function showTrouble(source, text) {
  standing.set(source, text);
  drawTroubles();
}

/** @param {"page" | "health"} source */
export function clearTrouble(source) {
  standing.delete(source);
  drawTroubles();
}

export function clearNotices() {
  standing.clear();
  drawTroubles();
  notices.replaceChildren();
}

/**
 * @param {string | HTMLElement} title
 * @param {string} advice
 * @param {Child[]} actions
 */
export const emptyState = (title, advice, ...actions) =>
  box("empty", typeof title === "string" ? el("h2", {}, title) : title, el("p", {}, advice), box("actions", ...actions));

/**
 * @param {"bad" | "warn" | "plain"} tone
 * @param {Child[]} text
 * @param {Child[]} actions
 */
export const callout = (tone, text, ...actions) => box(`callout ${tone}`, el("p", {}, ...text), box("actions", ...actions));
