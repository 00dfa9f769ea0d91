// Shows a secret that the server will not show again.

import { box, button, el } from "../core/dom.js";
import { ask, field } from "./dialog.js";

/**
 * @param {string} title
 * @param {string} secret
 * @param {string} use What it is for.
 */
export function showSecret(title, secret, use) {
  const text = el("textarea", { value: secret, rows: 2, readOnly: true, className: "secret", onfocus: () => text.select() });
  const copy = button("Copy", async () => {
    copy.textContent = await navigator.clipboard.writeText(secret).then(
      () => "Copied",
      () => "The browser refuses; select it, and copy it by hand",
    );
  });
  return ask({
    title,
    content: [
      el("p", {}, el("strong", {}, "Save the secret now, as it is never shown again."), " ", use),
      field("Secret", text),
      isSecureContext && box("actions", copy), // Only such a page has the clipboard.
    ],
  });
}
