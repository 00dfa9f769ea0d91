// An account's keys.

import { call, storedKey } from "../core/api.js";
import { box, cell, el, heading, link, menu, span } from "../core/dom.js";
import { keepFresh } from "../core/live.js";
import { toAudit, toKeys } from "../core/places.js";
import { isOperator, me, serverTime } from "../core/session.js";
import { visibly } from "../core/text.js";
import { ask, field, input } from "../parts/dialog.js";
import { controls, listing, pageSize, row, when } from "../parts/listing.js";
import { emptyState } from "../parts/notices.js";
import { secondsField } from "../parts/quantities.js";
import { showSecret } from "../parts/secret.js";

/** @import { Place } from "../core/places.js" */
/** @import { Key, Page } from "../core/shapes.js" */

const accountsPath = "/admin/v1/accounts";
const shownAccounts = 1000;

const roles = {
  "read-only": "looks at queues and messages",
  "send-only": "sends and publishes",
  "receive-only": "receives and settles",
  worker: "sends, receives and settles",
  full: "does anything to queues and topics",
  admin: "also manages keys and spools",
  metrics: "reads the server's metrics",
};

/** @param {string} account */
const keysPath = (account) => `${accountsPath}/${encodeURIComponent(account)}/keys`;

/** @param {Key & {secret: string}} key */
const announce = ({ id, secret }) =>
  showSecret(`The key ${id}`, secret, "SQS and SNS take the id as the access key, beside the secret.");

/** @param {string} account */
async function create(account) {
  const offered = Object.entries(roles).filter(([name]) => name !== "metrics" || account === "default");
  const role = menu(
    "role",
    offered.map(([name, does]) => [name, `${name}: ${does}`]),
    "read-only",
  );
  const label = input("label");
  const spool = input("spool", { placeholder: "all" });
  const patterns = input("queues", { placeholder: "all" });
  const life = secondsField("expires", "Expires after", { placeholder: "never", hint: "Such as 12h or 90d" });
  let made;
  const changed = await ask({
    title: `New key of ${account}`,
    content: [
      field("Label", label, "Who or what uses it"),
      field("Role", role),
      field("Queues and topics", patterns, "Names with commas between them. A * is any run of characters, as in orders-*"),
      box("fields", field("Spool", spool), life.element),
    ],
    verb: "Create",
    async submit() {
      const json = {
        role: role.value,
        label: label.value.trim(),
        spool: spool.value.trim(),
        queues: patterns.value.trim() ? patterns.value.split(/[\s,]+/).filter(Boolean) : undefined,
        expiresAt: life.edited() ? serverTime(life.read()) : undefined,
      };
      made = await call("POST", keysPath(account), { json });
      return "Made the key.";
    },
  });
  if (made) await announce(made);
  return changed;
}

/** The first key locks the server, so the console signs in with it. */
async function createFirst() {
  const label = input("label");
  let made;
  await ask({
    title: "Make the first key?",
    content: [
      el(
        "p",
        {},
        el("strong", {}, "From then on every client needs a key,"),
        " and that cannot be undone. This one is the operator's: an admin key that does not expire.",
      ),
      field("Label", label, "Who or what uses it"),
    ],
    verb: "Lock the server",
    destroys: true,
    async submit() {
      made = await call("POST", keysPath("default"), { json: { role: "admin", label: label.value.trim() } });
      storedKey.set(made.secret);
      return "Made the key, and signed in with it.";
    },
  });
  if (made) {
    await announce(made);
    dispatchEvent(new Event("pagegone"));
  }
  return false;
}

/**
 * @param {string} account
 * @param {Key} key
 */
const revoke = (account, { id, label, lastUsedAt }) =>
  ask({
    title: `Revoke ${id}?`,
    content: [
      el(
        "p",
        {},
        "Every client that uses ",
        ...(label ? ["“", ...visibly(label), "”"] : ["it"]),
        " is refused at once, and for good.",
        ...(lastUsedAt ? [" It was last used ", when(lastUsedAt), "."] : []),
      ),
      id === me().keyId && el("p", { className: "problem" }, "You are signed in with this key."),
    ],
    verb: "Revoke",
    destroys: true,
    async submit() {
      await call("DELETE", `${keysPath(account)}/${encodeURIComponent(id)}`);
      return `Revoked ${id}.`;
    },
  });

/** @param {Key} key */
function standing({ revoked, expiresAt }) {
  if (revoked) return span("key plain", "revoked");
  if (!expiresAt) return span("key good", "never expires");
  const expired = Date.parse(expiresAt) <= Date.parse(serverTime());
  return expired ? span("key bad", "expired ", when(expiresAt)) : span("key good", "expires ", when(expiresAt));
}

/** @param {Key} key */
const reach = ({ queues, spool }) => [
  queues ? el("code", {}, queues.join(", ")) : "all",
  span("hint", spool ? ` in ${spool}` : " in every spool"),
];

/**
 * Lets the operator choose another account, if there is one.
 * @param {string} account
 * @param {AbortSignal} signal
 */
async function accountChoice(account, signal) {
  /** @type {Page<{name: string}>} */
  const { items } = await call("GET", accountsPath, { query: { limit: shownAccounts }, signal });
  const names = [...new Set([...items.map(({ name }) => name), account])];
  if (names.length < 2) return false;
  const choice = Object.assign(
    menu(
      "account",
      names.map((name) => [name, name]),
      account,
    ),
    { ariaLabel: "Account" },
  );
  const form = el("form", { className: "inline" }, choice, el("button", { type: "submit" }, "Show its keys"));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = toKeys(choice.value);
  };
  return form;
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function keysPage({ choices }, signal) {
  const account = choices.get("account") ?? me().account.name;
  const control = controls(() => refresh());
  const headings = ["Key", "Role", "Queues and topics", "State", "Last used", "Made", ""].map((label) => heading(label));
  const list = listing(`Keys of ${account}`, headings, [isOperator() && (await accountChoice(account, signal))], () => refresh());

  /** @param {Key} key */
  const rowOf = (key) =>
    row(
      cell(
        "lead",
        box("name", link(toAudit({ key: key.id }), key.id, "open id"), key.id === me().keyId && span("badge", "yours")),
        span("hint below", ...visibly(key.label ?? "")),
      ),
      cell("", key.role),
      cell("wraps", ...reach(key)),
      cell("", standing(key)),
      cell("", key.lastUsedAt ? when(key.lastUsedAt) : span("hint", "never")),
      cell("", when(key.createdAt)),
      cell(
        "buttons",
        !key.revoked &&
          box(
            "actions",
            control("Revoke", () => revoke(account, key), "danger", key.id),
          ),
      ),
    );

  const refresh = await keepFresh(signal, async (signal) => {
    /** @type {Page<Key>} */
    const page = await call("GET", keysPath(account), { query: { limit: pageSize, after: list.after() }, signal });
    list.show(
      page.items.map(rowOf),
      page.next,
      emptyState(
        "No keys",
        me().keyId ? "No client can use this account yet." : "Until the server has one, whoever can reach it may do anything.",
      ),
      page.items.length > 0 && "A key's id leads to what it has changed. Its last use may show up to 10 minutes late.",
    );
  });
  const newKey = control("New key", me().keyId ? () => create(account) : createFirst, "primary");
  return [box("title", el("h1", {}, "Keys"), box("actions", newKey)), list.element];
}
