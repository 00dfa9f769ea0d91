// What a replay can reach: the payloads that history keeps, and a range of time within them.

import { call, spoolPath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { bytes, reasonOf, utc } from "../core/format.js";
import { may } from "../core/session.js";
import { ask, field, input, newKey } from "./dialog.js";
import { notify } from "./notices.js";

/** @import { History, Spool } from "../core/shapes.js" */

/**
 * The server's times are cut to milliseconds, so this one is sure to follow.
 * @param {string} time
 */
const justAfter = (time) => Date.parse(time) + 1;

/** @param {number} millis */
const inField = (millis) => new Date(millis).toISOString().slice(0, 19);

/** @param {string} spool */
export async function serverNow(spool) {
  /** @type {Spool} */
  const { stats } = await call("GET", spoolPath(spool), { signal: new AbortController().signal });
  return justAfter(stats.sampledAt);
}

/**
 * @param {string} spool
 * @param {History} history
 */
function explainNoPayloads(spool, { settings }) {
  const state = settings.enabled ? "keeps what happened to its messages, but not their payloads" : "keeps no history";
  const command = `bobbin spool history --spool ${spool}${settings.enabled ? "" : " --enabled"} --keep-payloads`;
  return ask({
    title: "There is nothing to replay",
    content: [
      el("p", {}, `The spool “${spool}” ${state}, so a message that has gone cannot be sent again.`),
      el(
        "p",
        {},
        "Once it keeps payloads, you can replay what is sent from then on, and undo a purge or a deletion. " +
          `They stay on disk after their ack, within history's ${bytes(settings.maxBytes)}, beside copies of the backlog.`,
      ),
      !may("administer") && el("p", {}, "Someone with an admin key can turn that on here, or with ", el("code", {}, command)),
    ],
    verb: may("administer") ? "Keep payloads" : undefined,
    async submit() {
      await call("PATCH", `${spoolPath(spool)}/history`, { json: { enabled: true, keepPayloads: true } });
      return `The spool “${spool}” keeps payloads from now on.`;
    },
  });
}

/**
 * Opens a dialog if history has payloads, and otherwise says why it has none.
 * @param {string} spool
 * @param {(since: string) => Promise<boolean>} open Takes the time of the oldest.
 * @returns {Promise<boolean>} Whether anything may have changed.
 */
export async function withPayloads(spool, open) {
  try {
    /** @type {History} */
    const history = await call("GET", `${spoolPath(spool)}/history`, { signal: new AbortController().signal });
    if (!history.settings.enabled || !history.settings.keepPayloads) return await explainNoPayloads(spool, history);
    if (history.payloadsSince) return await open(history.payloadsSince);
    notify("History has no payloads at present. The server's log says why.");
  } catch (error) {
    notify(reasonOf(error));
  }
  return false;
}

/**
 * @param {string} spool
 * @param {string} since
 * @param {{start?: number, openEnd?: string}} options The first start to offer, and what
 *   the server makes of a range with no end, unless that is the present.
 */
export function rangeFields(spool, since, { start = 0, openEnd }) {
  const oldest = justAfter(since);
  const moment = { type: "datetime-local", step: "1", min: inField(oldest) };
  const from = input("from", { ...moment, required: true, value: inField(Math.max(oldest, start)) });
  const to = input("to", moment);
  const element = box(
    "fields",
    field("From, in UTC", from, `At the earliest ${utc(since)}`),
    field("Up to, in UTC", to, `If empty, up to ${openEnd ?? "the present"}`),
  );
  return {
    element,
    /** @param {boolean} shown */
    show: (shown) => void (element.hidden = from.disabled = to.disabled = !shown),
    /**
     * The range ends no later than now, so that the real run takes no more than the dry one
     * counted. It gets a key, under which the server saves how far it has come.
     */
    async terms() {
      const end = Math.min(to.value ? to.valueAsNumber : Infinity, await serverNow(spool));
      const start = Math.max(from.valueAsNumber, oldest);
      return { from: new Date(start), to: !to.value && openEnd ? undefined : new Date(end), key: newKey() };
    },
  };
}
