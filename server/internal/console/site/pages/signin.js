// Asks for a key.

import { Refusal } from "../core/api.js";
import { el } from "../core/dom.js";
import { signIn } from "../core/session.js";
import { field, input } from "../parts/dialog.js";

/**
 * @param {string} reason Why the user is asked again, if they are.
 * @param {() => void} onsuccess
 */
export function signInPage(reason, onsuccess) {
  // With no name, the field could not reach a URL even if the form were submitted.
  const key = input("", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const problem = el("p", { className: "problem", role: "alert" }, reason || null);
  const clear =
    !isSecureContext &&
    el("p", { className: "problem" }, "This connection has no TLS, so the key will cross the network in the clear.");
  const form = el(
    "form",
    { className: "card signin" },
    el("h1", {}, "Sign in"),
    field("Key", key, "The secret, not the id. It is kept until this tab closes."),
    clear,
    problem,
    el("button", { type: "submit", className: "primary" }, "Sign in"),
    el("p", { className: "hint" }, "An admin can make one with ", el("code", {}, "bobbin key create"), "."),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await signIn(key.value.trim());
      onsuccess();
    } catch (error) {
      const unknown = error instanceof Refusal && error.status === 401;
      problem.textContent = unknown
        ? "The server does not know that key, or it has been revoked."
        : error instanceof Error
          ? error.message
          : String(error);
      key.select();
    }
  };
  return [form];
}
