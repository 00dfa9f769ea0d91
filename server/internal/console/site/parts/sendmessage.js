// The dialog that sends one message.

import { call, queuePath } from "../core/api.js";
import { box, button, el } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { ask, field, idempotencyKeys, input } from "./dialog.js";
import { numberField, secondsField } from "./quantities.js";

/** @import { Action } from "./queueactions.js" */

const usualPayloadBytes = 65_536;

function headerFields() {
  /** @type {Set<Record<"name" | "value" | "type", HTMLInputElement>>} */
  const rows = new Set();
  const add = button("Add a header", () => {
    const row = { name: input("headerName"), value: input("headerValue"), type: input("headerType", { placeholder: "String" }) };
    const remove = button("Remove", () => {
      rows.delete(row);
      line.remove();
      add.focus();
    });
    const line = box("header-fields", field("Header", row.name), field("Value", row.value), field("Type", row.type), remove);
    rows.add(row);
    footer.before(line);
    row.name.focus();
  });
  const hint = el("span", { className: "hint" }, "SQS shows these as attributes. A type is String, Number, or Binary in base64.");
  const footer = box("actions", add, hint);
  return {
    element: box("headers", footer),
    read() {
      const given = [...rows]
        .map(({ name, value, type }) => ({ name: name.value.trim(), value: value.value, type: type.value.trim() }))
        .filter(({ name, value }) => name || value);
      const repeated = given.find(({ name }, i) => given.findIndex((other) => other.name === name) < i);
      if (repeated) throw new Error(`The header “${repeated.name}” is given twice.`);
      return {
        headers: Object.fromEntries(given.map(({ name, value }) => [name, value])),
        headerTypes: Object.fromEntries(given.filter(({ type }) => type).map(({ name, type }) => [name, type])),
      };
    },
  };
}

/** @type {Action} */
export function sendMessage(place, { name, settings }) {
  const body = el("textarea", { name: "payload", rows: 6, spellcheck: false });
  const delay = secondsField("delay", "Delay", { placeholder: "none", hint: "Such as 90s, 1h30m or 7d" });
  const deliverAt = input("deliverAt", { type: "datetime-local", step: "1" });
  const priority = numberField("priority", "Priority", { placeholder: "0", hint: "0 to 9; higher goes first" });
  const [group, dedupKey, uniqueKey] = [input("group"), input("dedupKey"), input("uniqueKey")];
  const headers = headerFields();
  const keyFor = idempotencyKeys();
  return ask({
    title: `Send to ${name}`,
    content: [
      field("Payload", body, `Sent as UTF-8, up to ${bytes(settings.maxMessageBytes || usualPayloadBytes)}`),
      box(
        "fields",
        delay.element,
        field("Deliver at, in UTC", deliverAt, "In place of a delay"),
        field("Group", group),
        !settings.fifo && priority.element,
        field("Unique key", uniqueKey, "Nothing is sent while a message holds it"),
        settings.dedupWindowSeconds > 0 && field("Dedup key", dedupKey),
      ),
      headers.element,
    ],
    verb: "Send",
    async submit() {
      const message = {
        body: body.value,
        delaySeconds: delay.read(),
        deliverAt: deliverAt.value ? new Date(deliverAt.valueAsNumber) : undefined,
        priority: priority.read() || undefined,
        group: group.value || undefined,
        dedupKey: dedupKey.value || undefined,
        uniqueKey: uniqueKey.value || undefined,
        ...headers.read(),
      };
      const json = JSON.stringify({ messages: [message] });
      const { ids, duplicates } = await call("POST", `${queuePath(place)}/send-batch`, { json, idempotencyKey: keyFor(json) });
      const keys = [message.dedupKey && "dedup key", message.uniqueKey && "unique key"].filter(Boolean).join(" or ");
      return duplicates ? `Nothing was sent: message ${ids[0]} has that ${keys}.` : `Sent message ${ids[0]}.`;
    },
  });
}
