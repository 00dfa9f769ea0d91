// The bar above every page, and the banner for the server's health.

import { storedKey } from "../core/api.js";
import { box, button, el, fill, span } from "../core/dom.js";
import { toQueues } from "../core/places.js";
import { identified, isOperator, may, me, signedIn } from "../core/session.js";
import { showShortcuts } from "./keyboard.js";
import { clearTrouble, showTrouble } from "./notices.js";
import { tab } from "./tabs.js";

/** @import { Place } from "../core/places.js" */

const themeItem = "bobbin.theme";
const healthMillis = 10_000;

export const topBar = el("header", { className: "topbar" });

document.documentElement.dataset.theme = localStorage.getItem(themeItem) ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing the system's theme goes back to following it.
  localStorage.setItem(themeItem, (document.documentElement.dataset.theme = next === system ? "" : next));
}

let lastSpool = "";

/** @param {Place} place */
function sections(place) {
  lastSpool = [place.spool, lastSpool].find((name) => me().spools.includes(name)) ?? "";
  return el(
    "nav",
    { ariaLabel: "Sections" },
    tab(lastSpool ? toQueues(lastSpool) : "#/", "Queues", place.spool !== ""),
    tab("#/spools", "Spools and usage", place.page === "spools"),
    may("administer") && tab("#/keys", "Keys", place.page === "keys"),
    may("administer") && tab("#/audit", "Audit log", place.page === "audit"),
    isOperator() && tab("#/cluster", "Cluster", place.page === "cluster"),
  );
}

/**
 * A key can be signed out even while the server will not say whose it is.
 * @param {Place} place
 * @param {() => void} leave
 */
export function showBar(place, leave) {
  const known = identified();
  fill(
    topBar,
    el("a", { href: "#/", className: "brand" }, el("img", { src: "icon.svg", alt: "" }), "Bobbin"),
    known && sections(place),
    box(
      "end",
      known && span("who", me().account.name, span("badge", me().keyId ? me().role : "no keys")),
      known && button("Shortcuts", showShortcuts, "quiet shortcuts"),
      button("Theme", switchTheme, "quiet"),
      signedIn() && button("Sign out", leave, "quiet"),
    ),
  );
}

/** @param {AbortSignal} signal */
export async function watchHealth(signal) {
  try {
    // This is no call of the API: a 503 has the body that is wanted.
    const reply = await fetch("../healthz", {
      signal,
      cache: "no-store",
      headers: { Authorization: `Bearer ${storedKey.get()}` },
    });
    /** @type {{status: string, problems?: string[]}} */
    const { status, problems } = await reply.json();
    if (status === "ok") clearTrouble("health");
    // Any other reply is a proxy's.
    if (status === "degraded" || status === "unavailable") {
      showTrouble("health", `The server is ${status}: ${problems?.slice(0, 3).join("; ") ?? "its operator can see why"}.`);
    }
  } catch {
    // The page's own refresh reports a server that does not answer.
  }
  if (!signal.aborted) setTimeout(watchHealth, healthMillis, signal);
}
