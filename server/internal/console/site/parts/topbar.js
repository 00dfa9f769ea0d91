// The bar above every page, and the banner for the server's health.

import { storedKey } from "../core/api.js";
import { box, button, el, fill, link, span } from "../core/dom.js";
import { toQueues } from "../core/places.js";
import { forgetSamples } from "../core/samples.js";
import { isOperator, me, signOut } from "../core/session.js";
import { showShortcuts } from "./keyboard.js";
import { clearTrouble, showTrouble } from "./notices.js";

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

/**
 * @param {Place | null} place Null while nobody is signed in.
 * @param {() => void} reload
 */
export function showBar(place, reload) {
  const brand = el("a", { href: "#/", className: "brand" }, el("img", { src: "icon.svg", alt: "" }), "Bobbin");
  const theme = button("Theme", switchTheme, "quiet");
  if (!place) {
    clearTrouble("health");
    forgetSamples();
    return fill(topBar, brand, box("end", theme));
  }
  const { account, role, keyId, spools } = me();
  lastSpool = [place.spool, lastSpool].find((name) => spools.includes(name)) ?? "";
  const tab = (/** @type {string} */ href, /** @type {string} */ label, /** @type {boolean} */ current) =>
    Object.assign(link(href, label), { ariaCurrent: current ? "page" : null });
  const leave = () => {
    signOut();
    reload();
  };
  fill(
    topBar,
    brand,
    el(
      "nav",
      { ariaLabel: "Sections" },
      tab(lastSpool ? toQueues(lastSpool) : "#/", "Queues", place.spool !== ""),
      tab("#/spools", "Spools and usage", place.page === "spools"),
      isOperator() && tab("#/cluster", "Cluster", place.page === "cluster"),
    ),
    box(
      "end",
      span("who", account.name, span("badge", keyId ? role : "no keys")),
      button("Shortcuts", showShortcuts, "quiet shortcuts"),
      theme,
      !!keyId && button("Sign out", leave, "quiet"),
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
