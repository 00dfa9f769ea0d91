// How a push stands, and the dialogs that change it.

import { call, queuePath, spoolPath } from "../core/api.js";
import { box, el, span } from "../core/dom.js";
import { counted } from "../core/format.js";
import { briefly } from "../core/text.js";
import { ask, field, input } from "./dialog.js";
import { when } from "./listing.js";
import { pairsField } from "./pairs.js";
import { numberField, secondsField } from "./quantities.js";
import { showSecret } from "./secret.js";

/** @import { Push, PushTarget } from "../core/shapes.js" */
/** @import { Action } from "./queueactions.js" */

/** @param {PushTarget} target */
export function pushState({ held, failures, lastAt }) {
  if (held) return span("key warn", "held");
  if (failures > 0) return span("key bad", "failing", span("hint", ` ${counted(failures, "call")} in a row`));
  return lastAt ? span("key good", "working") : span("key plain", "no calls yet");
}

/** @param {PushTarget} target */
export const lastCall = ({ lastAt, lastStatus }) => !!lastAt && span("", `${lastStatus || "no reply"}, `, when(lastAt));

/** @param {PushTarget} target */
export const lastFailure = ({ lastError, lastErrorAt }) =>
  !!lastError && span("", el("code", {}, ...briefly(lastError)), " ", !!lastErrorAt && span("hint", when(lastErrorAt)));

/** @type {Action} */
export async function editPush(place, queue) {
  /** @type {Partial<Push>} */
  const push = queue.settings.push ?? {};
  const url = input("url", {
    type: "url",
    required: true,
    defaultValue: push.url ?? "",
    placeholder: "https://example.com/hooks/jobs",
  });
  const secret = input("secret", { placeholder: push.url ? "the one that it has" : "one that the server makes" });
  const calls = numberField("concurrency", "Calls at once", { value: push.concurrency, optional: true, placeholder: "default" });
  const timeout = secondsField("timeout", "Timeout", { value: push.timeoutSeconds, optional: true, placeholder: "default" });
  const headers = pairsField("header", push.headers ?? {}, { hint: "**** keeps a stored value while the URL stays the same" });
  let made = "";
  const changed = await ask({
    title: `Push ${queue.name}`,
    content: [
      field("URL", url, "Each message is posted there, those that are waiting too. A 2xx acks it."),
      box("fields", calls.element, timeout.element),
      field("Signing secret", secret, "whsec_ and base64, as in Standard Webhooks"),
      headers.element,
    ],
    verb: "Save",
    async submit() {
      const terms = {
        url: url.value,
        secret: secret.value.trim(),
        concurrency: calls.read(),
        timeoutSeconds: timeout.read(),
        headers: headers.read().values,
      };
      const reply = await call("PATCH", queuePath(place), { json: { push: terms }, query: { uid: queue.uid } });
      made = reply?.settings.push.secret ?? "";
      return `Pushing ${queue.name}.`;
    },
  });
  if (made) await showSecret(`The signing secret of ${queue.name}`, made, "The receiver checks each call's signature with it.");
  return changed;
}

/** @type {Action} */
export const endPush = (place, queue) =>
  ask({
    title: `Stop pushing ${queue.name}?`,
    content: [el("p", {}, "Its messages stay, for workers to receive. The URL, the headers and the secret are forgotten.")],
    verb: "Stop pushing",
    destroys: true,
    async submit() {
      await call("PATCH", queuePath(place), { json: { push: null }, query: { uid: queue.uid } });
      return `Stopped pushing ${queue.name}.`;
    },
  });

/** @param {string} spool */
export const resumePushes = (spool) =>
  ask({
    title: `Resume every held push of ${spool}?`,
    content: [el("p", {}, "What waits is posted, even if its receiver got it after the backup was made.")],
    verb: "Resume",
    submit: async () =>
      `Resumed ${counted((await call("POST", `${spoolPath(spool)}/pushes/resume`)).resumed, "push", "pushes")}.`,
  });
