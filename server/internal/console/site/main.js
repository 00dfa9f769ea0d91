// Chooses the page for the address, and ends the work of the one before.

import { Refusal } from "./core/api.js";
import { button, el, link } from "./core/dom.js";
import { currentPlace, toQueues } from "./core/places.js";
import { identify, may, signedIn, signOut } from "./core/session.js";
import { clusterPage } from "./pages/cluster.js";
import { messagePage } from "./pages/message.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { signInPage } from "./pages/signin.js";
import { spoolsPage } from "./pages/spools.js";
import { listenForShortcuts } from "./parts/keyboard.js";
import { clearTrouble, emptyState, notices, troubles } from "./parts/notices.js";
import { replay } from "./parts/replay.js";
import { showBar, topBar, watchHealth } from "./parts/topbar.js";

/** @import { Place } from "./core/places.js" */

const main = el("main", { tabIndex: -1 });
let visit = new AbortController();

/**
 * @param {Place} place
 * @param {AbortSignal} signal Ends when the user leaves the page.
 * @returns {Promise<Node[]>}
 */
async function pageFor(place, signal) {
  switch (place.page) {
    case "queues":
      return queuesPage(place, signal);
    case "queue":
      return queuePage(place, signal);
    case "message":
      return messagePage(place, signal);
    case "spools":
      return spoolsPage(signal);
    case "cluster":
      return clusterPage(signal);
    default:
      throw new Refusal(404, "not_found", "The console has no page at this address.");
  }
}

/** @type {Record<string, string>} */
const headings = {
  not_found: "No such page",
  spool_not_found: "No such spool",
  queue_not_found: "No such queue",
  forbidden: "This key may not see that",
};

/** @param {unknown} error */
function failurePage(error) {
  const heading = (error instanceof Refusal && headings[error.kind]) || "This page could not be loaded";
  const reason = error instanceof Error ? error.message : String(error);
  const undo =
    error instanceof Refusal &&
    error.kind === "queue_not_found" &&
    may("manage") &&
    button("Undo a deletion", async () => (await replay(currentPlace(), true)) && show());
  return [emptyState(el("h1", {}, heading), reason, button("Try again", show), undo, link("#/", "Go to the queues"))];
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  clearTrouble("page");
  main.ariaBusy = "true";
  let content;
  try {
    const me = await identify(signal);
    const place = currentPlace();
    if (place.page === "home") {
      return location.replace(toQueues(me.spools.includes("default") ? "default" : me.spools[0]));
    }
    showBar(place, show);
    watchHealth(signal);
    content = await pageFor(place, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refusal && error.status === 401) {
      content = signInPage(signedIn() ? "The server no longer accepts that key." : "", show);
      signOut();
      showBar(null, show);
    } else {
      content = failurePage(error);
    }
  }
  if (signal.aborted) return;
  main.replaceChildren(...content);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent} · Bobbin`;
  scrollTo(0, 0);
  ([...main.querySelectorAll("input")].find((input) => input.autofocus) ?? main).focus({ preventScroll: true });
}

document.body.append(topBar, troubles, main, notices);
showBar(null, show);
listenForShortcuts(main);
addEventListener("hashchange", show);
addEventListener("pagegone", show);
show();
