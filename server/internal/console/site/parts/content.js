// The fields of a message that is to be published, scheduled or tried.

import { el } from "../core/dom.js";
import { holding } from "../core/text.js";
import { field, input } from "./dialog.js";
import { pairsField } from "./pairs.js";
import { numberField, secondsField } from "./quantities.js";

/** @import { Content } from "../core/shapes.js" */

/**
 * The payload and the headers. A binary payload is edited in base64.
 * @param {Content} content
 */
export function contentFields({ body = "", bodyBase64, headers = {}, headerTypes = {} } = {}) {
  const payload = el("textarea", { name: "payload", rows: 4, spellcheck: false });
  const readPayload = holding(payload, bodyBase64 ?? body);
  const pairs = pairsField("header", headers, { types: headerTypes, hint: "A binary value is in base64" });
  return {
    elements: [field("Payload", payload, bodyBase64 ? "Binary, in base64" : ""), pairs.element],
    /** @returns {Content} */
    read() {
      const { values, types } = pairs.read();
      return { [bodyBase64 ? "bodyBase64" : "body"]: readPayload(), headers: values, headerTypes: types };
    },
  };
}

/**
 * What decides when a message is delivered.
 * @param {Content} content
 */
export function orderFields({ group = "", priority, delaySeconds } = {}) {
  const groupName = input("group", { defaultValue: group });
  const rank = numberField("priority", "Priority", {
    value: priority,
    optional: true,
    placeholder: "0",
    hint: "0 to 9, and higher goes first",
  });
  const delay = secondsField("delay", "Delay", {
    value: delaySeconds,
    optional: true,
    placeholder: "none",
    hint: "Such as 90s or 1h30m",
  });
  return {
    elements: [field("Group", groupName), rank.element, delay.element],
    /** @returns {Content} */
    read: () => ({ group: groupName.value || undefined, priority: rank.read(), delaySeconds: delay.read() || undefined }),
  };
}
