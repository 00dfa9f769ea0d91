// What can be done to a whole queue.

import { call, queuePath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { counted } from "../core/format.js";
import { toMessage, toQueues } from "../core/places.js";
import { askAsSeen } from "./asseen.js";
import { ask, field, input, option, typedName } from "./dialog.js";
import { visibly } from "./payload.js";
import { numberField } from "./quantities.js";
import { replay } from "./replay.js";
import { sendMessage } from "./sendmessage.js";
import { editSettings } from "./settings.js";

/** @import { Queue, Redrive, Right } from "../core/shapes.js" */
/** @import { ErrorGroups } from "./errorgroups.js" */

/** @typedef {{spool: string, queue: string}} QueuePlace */

/**
 * @typedef {(place: QueuePlace, queue: Queue, task?: Redrive) => Promise<boolean>} Action Takes the queue and
 *   its latest redrive as the page shows them, and resolves to whether anything may have changed.
 */

const idPattern = /\s*([0-9]+-[0-9]+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})\s*/.source;

/** @param {QueuePlace} place */
export async function findByID(place) {
  const id = input("id", { required: true, pattern: idPattern, placeholder: "1-17", title: "An id such as 1-17, or an SQS MessageId" });
  await ask({
    title: `Find a message of ${place.queue}`,
    content: [field("Id", id, "Or its SQS MessageId. Its history is there even if the message has gone.")],
    verb: "Open",
    async submit() {
      location.hash = toMessage(place, id.value.trim());
      return "";
    },
  });
  return false;
}

/**
 * Counts the messages that an act by error would take. Several groups may contain the text.
 * @param {QueuePlace} place
 * @param {string} error
 * @returns {Promise<ErrorGroups>}
 */
const withError = (place, error) => call("GET", `${queuePath(place)}/errors`, { query: { error }, readOnly: true });

/** @param {string} error */
const quoted = (error) => !!error && el("p", {}, "It takes those whose last error contains ", el("code", {}, ...visibly(error)));

/** @param {Queue["stats"]} stats */
const reachOfAll = ({ visible, pending, delayed, failed }) => ({
  total: visible + pending + delayed,
  remarks: [
    pending + delayed > 0 && " It waits for those that are pending or delayed.",
    failed > 0 && " A failed message stays, unless it is recovered before the redrive ends.",
  ],
});

/** @param {ErrorGroups} found */
function reachByError({ matches = 0, failed, deadLetters }) {
  const retrying = matches - failed - deadLetters;
  return { total: matches, remarks: [retrying > 0 && ` That includes ${counted(retrying, "message")} still being retried here.`] };
}

/**
 * @param {string} error Empty for every message.
 * @returns {Action}
 */
export const redriveWithError = (error) => (place, shown) => {
  const destination = input("destination", { placeholder: "the queue that each came from" });
  const rate = numberField("rate", "Messages a second", { placeholder: "as fast as possible" });
  return askAsSeen(place, shown, error ? "errors" : "arrivals", async ({ name, stats }) => {
    const { total, remarks } = error ? reachByError(await withError(place, error)) : reachOfAll(stats);
    return {
      title: `Redrive ${name}`,
      content: [
        el("p", {}, `Moves ${counted(total, "message")}, oldest first. Each is sent anew, and gets a new id.`, ...remarks),
        quoted(error),
        box("fields", field("To queue", destination, "Needed unless they are dead letters"), rate.element),
      ],
      verb: "Start",
      async submit(query) {
        const json = { destination: destination.value.trim(), perSecond: rate.read(), error: error || undefined };
        const task = await call("POST", `${queuePath(place)}/redrive`, { query, json });
        return task.total > 0 ? `Moving ${counted(task.total, "message")}.` : "There is nothing to move.";
      },
    };
  });
};

export const redrive = redriveWithError("");

/** @type {Action} */
export const cancelRedrive = (place, _, task) =>
  ask({
    title: "Stop the redrive?",
    content: [el("p", {}, "What has moved stays moved, and the rest stays here.")],
    verb: "Stop",
    async submit() {
      const { moved } = await call("DELETE", `${queuePath(place)}/redrive`, { query: { startedAt: task?.startedAt } });
      return `Stopped after ${counted(moved, "message")}.`;
    },
  });

/**
 * @param {{verb: string, done: string, route: string, effect: string, destroys?: boolean}} act
 * @returns {(error: string) => Action} The error is empty for every failed message.
 */
const onFailed =
  ({ verb, done, route, effect, destroys }) =>
  (error) =>
  (place, shown) =>
    askAsSeen(place, shown, "failures", async ({ name, stats }) => ({
      title: `${verb} ${counted((error ? await withError(place, error) : stats).failed, "failed message")}?`,
      content: [el("p", {}, `Each ${effect}, whether or not the list of ${name} shows it.`), quoted(error)],
      verb,
      destroys,
      async submit(seen) {
        const { count } = await call("POST", `${queuePath(place)}/${route}`, { query: { ...seen, error } });
        return `${done} ${counted(count, "message")}.`;
      },
    }));

export const recoverWithError = onFailed({
  verb: "Recover",
  done: "Recovered",
  route: "recover-failed",
  effect: "gets its retries back and is delivered again",
});
export const discardWithError = onFailed({
  verb: "Discard",
  done: "Discarded",
  route: "discard-failed",
  effect: "is removed",
  destroys: true,
});
export const recoverFailed = recoverWithError("");
export const discardFailed = discardWithError("");

/** @type {Action} */
function purge(place, shown) {
  const keepPending = input("keepPending", { type: "checkbox" });
  return askAsSeen(place, shown, "arrivals", ({ name, stats }) => ({
    title: `Purge ${name}?`,
    content: [
      el("p", {}, `This removes ${counted(stats.total, "message")}. The queue stays.`),
      typedName(name),
      option("Spare the messages that workers hold", keepPending),
    ],
    verb: "Purge",
    destroys: true,
    async submit(seen) {
      await call("POST", `${queuePath(place)}/purge`, { query: { ...seen, keepPending: keepPending.checked } });
      return `Purged ${name}.`;
    },
  }));
}

/** @type {Action} */
function remove(place, shown) {
  const drain = input("drain", { type: "checkbox" });
  return askAsSeen(place, shown, "arrivals", ({ name, stats }) => ({
    title: `Delete ${name}?`,
    content: [
      el("p", {}, `This removes the queue, with its settings and ${counted(stats.total, "message")}.`),
      typedName(name),
      option("Drain it: refuse sends, and delete it only once it is empty", drain),
    ],
    verb: "Delete",
    destroys: true,
    async submit(seen) {
      // Draining drops no message, so those that have arrived since do not matter.
      await call("DELETE", queuePath(place), { query: drain.checked ? { mode: "drain", uid: seen.uid } : { mode: "force", ...seen } });
      location.hash = toQueues(place.spool);
      return drain.checked ? `${name} will be deleted once it is empty.` : `Deleted ${name}.`;
    },
  }));
}

/** @type {{label: string, needs: Right, run: Action, style?: string}[]} The buttons at the top of a queue's page. */
export const queueActions = [
  { label: "Send", needs: "send", run: sendMessage },
  { label: "Find by id", needs: "read", run: findByID },
  { label: "Redrive", needs: "manage", run: redrive },
  { label: "Replay", needs: "manage", run: (place) => replay(place, false) },
  { label: "Settings", needs: "describe", run: editSettings },
  { label: "Purge", needs: "manage", run: purge, style: "danger" },
  { label: "Delete", needs: "manage", run: remove, style: "danger" },
];
