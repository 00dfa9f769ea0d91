// Sends old messages again: a dry run first, then the same messages for real.

import { call, queuePath, spoolPath, stream } from "../core/api.js";
import { box, button, el, fill, span } from "../core/dom.js";
import { bytes, count, counted, utc } from "../core/format.js";
import { may } from "../core/session.js";
import { ask, field, input, newKey, option } from "./dialog.js";
import { callout, notify } from "./notices.js";
import { canUndo, earlierPurges, listPurges, purgeStanding, purgeTitle } from "./purges.js";

/** @import { History, Page, Replay, Spool } from "../core/shapes.js" */
/** @import { Purge } from "./purges.js" */

/** @typedef {{spool: string, queue: string}} QueuePlace */
/** @typedef {Replay & {sentBefore?: number, alreadyUndone?: boolean, schedules?: number}} Progress */

const defaultRangeMillis = 3_600_000;

/**
 * The server's times are cut to milliseconds, so this one is sure to follow.
 * @param {string} time
 */
const justAfter = (time) => Date.parse(time) + 1;

/** @param {number} millis */
const inField = (millis) => new Date(millis).toISOString().slice(0, 19);

/**
 * @param {QueuePlace} place
 * @returns {Promise<number>}
 */
async function serverNow({ spool }) {
  /** @type {Spool} */
  const { stats } = await call("GET", spoolPath(spool), { signal: new AbortController().signal });
  return justAfter(stats.sampledAt);
}

/**
 * @param {QueuePlace} place
 * @param {History} history
 */
function explainNoPayloads({ spool }, { settings }) {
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
 * @param {QueuePlace} place
 * @param {string} since
 * @param {number} now
 * @param {Page<Purge>} purges
 * @param {Purge} [preferred]
 */
function choices(place, since, now, purges, preferred) {
  const oldest = justAfter(since);
  const byTime = input("what", { type: "radio", checked: !preferred });
  const undos = purges.items.map((purge) => ({
    purge,
    radio: input("what", { type: "radio", checked: purge === preferred, disabled: !canUndo(purge) }),
  }));
  const moment = { type: "datetime-local", step: "1", min: inField(oldest) };
  const from = input("from", { ...moment, required: true, value: inField(Math.max(oldest, now - defaultRangeMillis)) });
  const [to, into] = [input("to", moment), input("into", { placeholder: place.queue })];
  const range = box(
    "fields",
    field("From, in UTC", from, `At the earliest ${utc(since)}`),
    field("Up to, in UTC", to, "If empty, up to the present"),
  );
  const showRange = () => (range.hidden = from.disabled = to.disabled = !byTime.checked);
  showRange();
  return {
    element: el(
      "fieldset",
      { onchange: showRange },
      option("What was sent to it in a range of time", byTime),
      range,
      undos.length > 0 &&
        box(
          "undos",
          ...undos.map(({ purge, radio }) => option(`Undo the ${purgeTitle(purge)}`, radio, purgeStanding(purge))),
          earlierPurges(purges),
        ),
      field("Into queue", into),
    ),
    /**
     * The range gets an end, so that the real run takes no more than the dry one counted,
     * and a key, under which the server saves how far it has come.
     */
    async terms() {
      const position = undos.find(({ radio }) => radio.checked)?.purge.position;
      if (position) return { into: into.value.trim(), undo: true, position };
      const [start, end] = [Math.max(from.valueAsNumber, oldest), to.value ? to.valueAsNumber : await serverNow(place)];
      return { into: into.value.trim(), from: new Date(start), to: new Date(end), key: newKey() };
    },
  };
}

/** @param {Progress} plan */
function describe({ total, bytes: size, into, undoes, createsQueue, schedules, sentBefore, alreadyUndone }) {
  if (alreadyUndone) return callout("plain", [`That has been undone already, into ${into}, so there is nothing to send.`]);
  if (total === 0 && !createsQueue) return callout("plain", ["No message matches, so there is nothing to send."]);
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
 * @param {ReturnType<typeof choices>} chosen
 */
function askToReplay(place, chosen) {
  const path = `${queuePath(place)}/replay`;
  const [verb, outcome] = [span("", "Dry run"), el("div", { role: "status" })];
  /** @type {{terms: object, total: number, sent: number, after?: string} | undefined} */
  let planned;
  chosen.element.oninput = () => {
    [planned, verb.textContent] = [undefined, "Dry run"];
    fill(outcome);
  };

  async function dryRun() {
    const terms = await chosen.terms();
    /** @type {Progress} */
    const plan = await call("POST", path, { json: { ...terms, dryRun: true }, readOnly: true });
    fill(outcome, describe(plan));
    if (plan.total > 0 || plan.createsQueue) {
      const sent = plan.sentBefore ?? 0;
      planned = { terms: { ...terms, into: plan.into }, total: sent + plan.total, sent };
      verb.textContent = `Send ${counted(plan.total, "message")}`;
    }
    return "";
  }

  /**
   * @param {NonNullable<typeof planned>} run
   * @param {AbortSignal} closed
   */
  async function send(run, closed) {
    const [stop, before] = [new AbortController(), run.sent];
    const signal = AbortSignal.any([closed, stop.signal]);
    try {
      // The server knows how far it has come, except in a cluster that still writes format 1, which needs `after`.
      for await (const line of stream(path, { ...run.terms, after: run.after }, signal)) {
        const { sent, sentBefore = before, last, done, into } = /** @type {Progress} */ (line);
        [run.sent, run.after] = [sentBefore + sent, last];
        if (done) return `Sent ${counted(run.sent, "message")} to ${into}.`;
        const bar = el("progress", { max: Math.max(run.total, 1), value: run.sent, ariaLabel: "Messages sent" });
        const halt = button("Stop", () => stop.abort());
        fill(outcome, callout("plain", [`Sent ${count(run.sent)} of ${count(run.total)}.`], bar, halt));
      }
      throw new Error("The connection broke.");
    } catch (error) {
      const reached = `The replay stopped after at least ${count(run.sent)} of ${counted(run.total, "message")}.`;
      fill(outcome, callout("warn", [el("strong", {}, reached), " Going on sends only those that have not been sent."]));
      verb.textContent = "Send the rest";
      if (!signal.aborted) throw error;
      return closed.aborted ? reached : "";
    }
  }

  return ask({
    title: `Replay ${place.queue}`,
    content: [el("p", {}, "Sends old messages again, in their first order and under new ids."), chosen.element, outcome],
    verb,
    async submit(closed) {
      const focused = document.activeElement;
      chosen.element.disabled = true;
      try {
        return await (planned ? send(planned, closed) : dryRun());
      } finally {
        chosen.element.disabled = false;
        if (focused instanceof HTMLElement) focused.focus();
      }
    },
  });
}

/**
 * @param {QueuePlace} place
 * @param {boolean} undoing Starts with the latest purge or deletion chosen, or the one at the position.
 * @returns {Promise<boolean>} Whether anything may have changed.
 */
export async function replay(place, undoing, position = "") {
  try {
    /** @type {[History, number]} */
    const [history, now] = await Promise.all([
      call("GET", `${spoolPath(place.spool)}/history`, { signal: new AbortController().signal }),
      serverNow(place),
    ]);
    if (!history.settings.enabled || !history.settings.keepPayloads) return await explainNoPayloads(place, history);
    if (history.payloadsSince) {
      const purges = await listPurges(place, new AbortController().signal);
      const preferred = purges.items.find((purge) => undoing && canUndo(purge) && (!position || purge.position === position));
      return await askToReplay(place, choices(place, history.payloadsSince, now, purges, preferred));
    }
    notify("History has no payloads at present. The server's log says why.");
  } catch (error) {
    notify(error instanceof Error ? error.message : String(error));
  }
  return false;
}
