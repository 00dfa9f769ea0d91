// What a message has beside its payload.

import { box, el, link, span } from "../core/dom.js";
import { count, utc } from "../core/format.js";
import { toQueue } from "../core/places.js";
import { visibly } from "./payload.js";

/** @import { Message } from "../core/shapes.js" */

/**
 * @typedef {object} Options
 * @property {string} [sqsMessageId]
 * @property {number} [priority]
 * @property {string} [uniqueKey]
 * @property {string} [lastError]
 * @property {Record<string, string>} [headers]
 * @property {Record<string, string>} [headerTypes] Has those that are not String.
 */

/** @typedef {Message & Options} FullMessage */

const [listedHeaders, listedLength] = [4, 120];

/**
 * A lease is among the retries only once it has been retried.
 * @param {Message} message
 */
export const attemptsOf = ({ state, retries, holds = 0 }) =>
  retries + holds + Number(state === "failed" || (state === "pending" && holds === 0));

/** @param {string} text */
function brief(text) {
  const start = [...text.split(/\r?\n/, 1)[0].slice(0, 2 * listedLength)].slice(0, listedLength).join("");
  return [...visibly(start), start.length < text.length && "…"];
}

/**
 * A few words on each, for a row of a list.
 * @param {string} spool
 * @param {FullMessage} message
 */
export function remarksOn(spool, { origin, lastError, priority, uniqueKey, group, visibleAt, headers = {} }) {
  const remark = (/** @type {string} */ name, /** @type {(Node | string | false)[]} */ ...value) =>
    span("remark", span("hint", name), " ", ...value);
  const all = Object.entries(headers);
  return [
    origin && remark("Came from", link(toQueue({ spool, queue: origin }), origin)),
    lastError && remark("Last error", span("problem", ...brief(lastError))),
    visibleAt && remark("Delivery at", utc(visibleAt)),
    !!priority && remark("Priority", String(priority)),
    uniqueKey && remark("Unique key", uniqueKey),
    group && remark("Group", group),
    ...all.slice(0, listedHeaders).map(([name, value]) => remark(`${name}:`, ...brief(value))),
    all.length > listedHeaders && span("hint", `and ${count(all.length - listedHeaders)} more`),
  ].filter((found) => found instanceof Node);
}

/** @param {Pick<Options, "headers" | "headerTypes">} message */
export function headersCard({ headers = {}, headerTypes = {} }) {
  const types = new Map(Object.entries(headerTypes));
  const pairs = Object.entries(headers).flatMap(([name, value]) => {
    const type = types.get(name);
    const note = type && span("hint below", type.startsWith("Binary") ? `${type}, in base64` : type);
    return [el("dt", {}, ...visibly(name)), el("dd", {}, ...visibly(value), note)];
  });
  return (
    pairs.length > 0 &&
    el(
      "section",
      { className: "card" },
      box("toolbar", el("h2", {}, "Headers ", span("hint", "attributes, in SQS"))),
      el("dl", { className: "facts message-headers" }, ...pairs),
    )
  );
}

/** @param {FullMessage} message */
export const errorCard = ({ lastError }) =>
  !!lastError &&
  el(
    "section",
    { className: "card" },
    box("toolbar", el("h2", {}, "Last error ", span("hint", "from the latest attempt that gave one"))),
    el("pre", { className: "payload last-error", tabIndex: 0, ariaLabel: "Last error" }, ...visibly(lastError)),
  );
