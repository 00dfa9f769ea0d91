// What can be done to a whole topic.

import { call, topicPath } from "../core/api.js";
import { box, el } from "../core/dom.js";
import { counted } from "../core/format.js";
import { toTopic, toTopics } from "../core/places.js";
import { contentFields, orderFields } from "./content.js";
import { ask, field, idempotencyKeys, input, option, typedName } from "./dialog.js";
import { numberField, secondsField, spellSeconds } from "./quantities.js";
import { receivers, trial } from "./trial.js";

/** @import { Topic } from "../core/shapes.js" */

/** @typedef {(place: {spool: string, topic: string}, topic: Topic) => Promise<boolean>} TopicAction */

/** @param {Topic["settings"]} [settings] */
function settingFields(settings) {
  const size = numberField("maxMessageBytes", "Max message bytes", {
    value: settings?.maxMessageBytes || undefined,
    optional: true,
    placeholder: "each API's",
    hint: "Largest payload that the topic takes",
  });
  const archive = secondsField("archiveSeconds", "Archive", {
    value: settings?.archiveSeconds || undefined,
    optional: true,
    placeholder: "none",
    hint: "How long messages are kept for SNS's replays",
  });
  return {
    element: box("fields", size.element, archive.element),
    changes: () => ({
      maxMessageBytes: size.edited() ? size.read() : undefined,
      archiveSeconds: archive.edited() ? archive.read() : undefined,
    }),
  };
}

/** @param {string} spool */
export function createTopic(spool) {
  const name = input("name", { required: true, pattern: "[A-Za-z0-9_:\\-][A-Za-z0-9_:.\\-]{0,255}" });
  const fifo = input("fifo", { type: "checkbox" });
  const settings = settingFields();
  return ask({
    title: "New topic",
    content: [
      field("Name", name, "1 to 256 letters, digits and any of _ : . - with no dot first"),
      option("FIFO: Lets FIFO queues subscribe, and cannot be changed later", fifo),
      settings.element,
    ],
    verb: "Create",
    async submit() {
      const place = { spool, topic: name.value };
      await call("PUT", topicPath(place), { json: { fifo: fifo.checked, ...settings.changes() } });
      location.hash = toTopic(place);
      return `Created ${place.topic}.`;
    },
  });
}

/**
 * @param {Topic} topic
 * @param {number} seconds
 */
const confirmArchive = ({ name, stats }, seconds) =>
  ask({
    title: seconds ? `Archive messages for only ${spellSeconds(seconds)}?` : `Erase the archive of ${name}?`,
    content: [
      el(
        "p",
        {},
        `The archive has ${counted(stats.archived, "message")}. ${seconds ? "Any that is older" : "Each"} is erased at once.`,
      ),
    ],
    verb: seconds ? "Shorten the archive" : "Erase it",
    destroys: true,
  });

/** @type {TopicAction} */
export function editTopic(place, topic) {
  const settings = settingFields(topic.settings);
  return ask({
    title: `Settings of ${topic.name}`,
    content: [settings.element],
    verb: "Save",
    async submit(closed) {
      const json = settings.changes();
      if (Object.values(json).every((value) => value === undefined)) return "Nothing was changed.";
      /** @type {Topic} */
      const current = await call("GET", topicPath(place), { signal: closed });
      const { archiveSeconds = Infinity } = json;
      if (archiveSeconds < current.settings.archiveSeconds && !(await confirmArchive(current, archiveSeconds))) return "";
      await call("PATCH", topicPath(place), { json, query: { uid: topic.uid } });
      return "Saved the settings.";
    },
  });
}

/** @type {TopicAction} */
export function publish(place, topic) {
  const [content, order, dedupKey] = [contentFields(), orderFields(), input("dedupKey")];
  const keyFor = idempotencyKeys();
  return ask({
    title: `Publish to ${topic.name}`,
    content: [
      ...content.elements,
      box("fields", ...order.elements, field("Dedup key", dedupKey)),
      trial(place, "See who would get it", content.read, receivers),
    ],
    verb: "Publish",
    async submit() {
      const json = JSON.stringify({ messages: [{ ...content.read(), ...order.read(), dedupKey: dedupKey.value || undefined }] });
      const { ids, duplicates } = await call("POST", `${topicPath(place)}/publish-batch`, { json, idempotencyKey: keyFor(json) });
      return duplicates ? `Nothing was published: message ${ids[0]} has that dedup key.` : `Published message ${ids[0]}.`;
    },
  });
}

/** @type {TopicAction} */
export const deleteTopic = (place, topic) =>
  ask({
    title: `Delete ${topic.name}?`,
    content: [
      el(
        "p",
        {},
        "This removes the topic, with all its subscriptions and its archive, and cannot be undone. Queues keep what it has delivered.",
      ),
      typedName(topic.name),
    ],
    verb: "Delete",
    destroys: true,
    async submit() {
      await call("DELETE", topicPath(place), { query: { uid: topic.uid } });
      location.hash = toTopics(place.spool);
      return `Deleted ${topic.name}.`;
    },
  });
