// What can be done to a whole queue.

import { call, queuePath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { counted } from "../core/format.js";
import { toMessage, toQueues } from "../core/places.js";
import { ask, field, input, option, typedName } from "./dialog.js";
import { numberField, secondsField } from "./quantities.js";
import { replay } from "./replay.js";
import { editSettings } from "./settings.js";

/** @import { Queue, Right } from "../core/shapes.js" */

/** @typedef {(place: {spool: string, queue: string}, queue: Queue) => Promise<boolean>} Action Resolves to whether anything may have changed. */

/** @type {Action} */
function send(place, queue) {
  const body = el("textarea", { name: "payload", rows: 8, spellcheck: false });
  const delay = secondsField("delay", "Delay", { placeholder: "none", hint: "Such as 90s, 1h30m or 7d" });
  const [group, dedupKey] = [input("group"), input("dedupKey")];
  // The same message keeps its key, so that sending it again after a lost reply stores it once.
  let last = { text: "", idempotencyKey: "" };
  return ask({
    title: `Send to ${queue.name}`,
    content: [
      field("Payload", body, "Sent as UTF-8, up to 64 KiB"),
      box("fields", delay.element, field("Group", group), queue.settings.dedupWindowSeconds > 0 && field("Dedup key", dedupKey)),
    ],
    verb: "Send",
    async submit() {
      const message = {
        body: body.value,
        delaySeconds: delay.read(),
        group: group.value || undefined,
        dedupKey: dedupKey.value || undefined,
      };
      const text = JSON.stringify(message);
      if (text !== last.text) last = { text, idempotencyKey: crypto.getRandomValues(new Uint32Array(4)).join("-") };
      const { ids, duplicates } = await call("POST", `${queuePath(place)}/send-batch`, {
        json: { messages: [message] },
        idempotencyKey: last.idempotencyKey,
      });
      return duplicates ? `Nothing was sent: message ${ids[0]} has that dedup key.` : `Sent message ${ids[0]}.`;
    },
  });
}

/** @type {Action} */
async function findByID(place) {
  const id = input("id", { required: true, pattern: "\\s*[0-9]+-[0-9]+\\s*", placeholder: "1-17", title: "An id is such as 1-17" });
  await ask({
    title: `Find a message of ${place.queue}`,
    content: [field("Id", id, "Its history is there even if the message has gone")],
    verb: "Open",
    async submit() {
      location.hash = toMessage(place, id.value.trim());
      return "";
    },
  });
  return false;
}

/** @type {Action} */
export function redrive(place, queue) {
  const { visible, pending, delayed } = queue.stats;
  const destination = input("destination", { placeholder: "the queue that each came from" });
  const rate = numberField("rate", "Messages a second", { placeholder: "as fast as possible" });
  return ask({
    title: `Redrive ${queue.name}`,
    content: [
      el(
        "p",
        {},
        `Moves ${counted(visible + pending + delayed, "message")}, oldest first. Each is sent anew, and gets a new id.`,
        pending + delayed > 0 && " It waits for those that are pending or delayed.",
      ),
      box("fields", field("To queue", destination, "Needed unless they are dead letters"), rate.element),
    ],
    verb: "Start",
    async submit() {
      const { total } = await call("POST", `${queuePath(place)}/redrive`, {
        json: { destination: destination.value.trim(), perSecond: rate.read() },
      });
      return total > 0 ? `Moving ${counted(total, "message")}.` : "There is nothing to move.";
    },
  });
}

/** @type {Action} */
export const cancelRedrive = (place) =>
  ask({
    title: "Stop the redrive?",
    content: [el("p", {}, "What has moved stays moved, and the rest stays here.")],
    verb: "Stop",
    submit: async () => `Stopped after ${counted((await call("DELETE", `${queuePath(place)}/redrive`)).moved, "message")}.`,
  });

/** @type {Action} */
export const recoverFailed = (place, queue) =>
  ask({
    title: `Recover ${counted(queue.stats.failed, "failed message")}?`,
    content: [el("p", {}, `Every failed message in ${queue.name} gets its retries back, and is delivered again.`)],
    verb: "Recover",
    submit: async () => `Recovered ${counted((await call("POST", `${queuePath(place)}/recover-failed`)).count, "message")}.`,
  });

/** @type {Action} */
export const discardFailed = (place, queue) =>
  ask({
    title: `Discard ${counted(queue.stats.failed, "failed message")}?`,
    content: [el("p", {}, `Every failed message in ${queue.name} is removed, whether or not a search shows it.`)],
    verb: "Discard",
    destroys: true,
    submit: async () => `Discarded ${counted((await call("POST", `${queuePath(place)}/discard-failed`)).count, "message")}.`,
  });

/** @type {Action} */
function purge(place, queue) {
  const keepPending = input("keepPending", { type: "checkbox" });
  return ask({
    title: `Purge ${queue.name}?`,
    content: [
      el(
        "p",
        {},
        `This removes ${counted(queue.stats.total, "message")}, and any that arrive before you confirm. The queue stays.`,
      ),
      typedName(queue.name),
      option("Spare the messages that workers hold", keepPending),
    ],
    verb: "Purge",
    destroys: true,
    async submit() {
      await call("POST", `${queuePath(place)}/purge`, { query: { keepPending: keepPending.checked } });
      return `Purged ${queue.name}.`;
    },
  });
}

/** @type {Action} */
function remove(place, queue) {
  const drain = input("drain", { type: "checkbox" });
  return ask({
    title: `Delete ${queue.name}?`,
    content: [
      el("p", {}, `This removes the queue, with its settings and ${counted(queue.stats.total, "message")}.`),
      typedName(queue.name),
      option("Drain it: refuse sends, and delete it only once it is empty", drain),
    ],
    verb: "Delete",
    destroys: true,
    async submit() {
      await call("DELETE", queuePath(place), { query: { mode: drain.checked ? "drain" : "force", uid: queue.uid } });
      location.hash = toQueues(place.spool);
      return drain.checked ? `${queue.name} will be deleted once it is empty.` : `Deleted ${queue.name}.`;
    },
  });
}

/** @type {{label: string, needs: Right, run: Action, style?: string}[]} The buttons at the top of a queue's page. */
export const queueActions = [
  { label: "Send", needs: "send", run: send },
  { label: "Find by id", needs: "read", run: findByID },
  { label: "Redrive", needs: "manage", run: redrive },
  { label: "Replay", needs: "manage", run: (place) => replay(place, false) },
  { label: "Settings", needs: "describe", run: editSettings },
  { label: "Purge", needs: "manage", run: purge, style: "danger" },
  { label: "Delete", needs: "manage", run: remove, style: "danger" },
];
