// Chooses the page for the address, and ends the work of the one before.

import { isForbidden, Refusal } from "./core/api.js";
import { button, el, link } from "./core/dom.js";
import { reasonOf } from "./core/format.js";
import { currentPlace, remember, toProperties, toQueues } from "./core/places.js";
import { forgetSamples } from "./core/samples.js";
import { identify, may, signedIn, signOut } from "./core/session.js";
import { auditPage } from "./pages/audit.js";
import { clusterPage } from "./pages/cluster.js";
import { deliveryPage } from "./pages/delivery.js";
import { keysPage } from "./pages/keys.js";
import { messagePage } from "./pages/message.js";
import { propertiesPage } from "./pages/properties.js";
import { pushesPage } from "./pages/pushes.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { schedulesPage } from "./pages/schedules.js";
import { signInPage } from "./pages/signin.js";
import { spoolsPage } from "./pages/spools.js";
import { topicPage } from "./pages/topic.js";
import { topicsPage } from "./pages/topics.js";
import { listenForShortcuts } from "./parts/keyboard.js";
import { clearNotices, clearTrouble, emptyState, notices, troubles } from "./parts/notices.js";
import { replay } from "./parts/replay.js";
import { showBar, topBar, watchHealth } from "./parts/topbar.js";

/** @import { Place } from "./core/places.js" */

const retryMillis = 2000;

const main = el("main", { tabIndex: -1 });
let visit = new AbortController();
let hasShownData = false;

/** @type {Record<string, (place: Place, signal: AbortSignal) => Promise<Node[]>>} The signal ends when the user leaves the page. */
const pages = {
  spools: spoolsPage,
  queues: queuesPage,
  queue: queuePage,
  message: messagePage,
  schedules: schedulesPage,
  delivery: deliveryPage,
  properties: propertiesPage,
  topics: topicsPage,
  topic: topicPage,
  pushes: pushesPage,
  keys: keysPage,
  audit: auditPage,
  cluster: clusterPage,
  unknown: () => Promise.reject(new Refusal(404, "not_found", "The console has no page at this address.")),
};

/** @type {Record<string, string>} */
const headings = {
  not_found: "No such page",
  spool_not_found: "No such spool",
  queue_not_found: "No such queue",
  topic_not_found: "No such topic",
  account_not_found: "No such account",
  account_suspended: "This account is suspended",
  account_blocked: "This account is blocked",
  forbidden: "This key may not see that",
};

/**
 * Whether the cause can go away while the user waits.
 * @param {unknown} error
 */
const mayPass = (error) => error instanceof Refusal && (error.status >= 500 || [0, 402, 429].includes(error.status));

/** @param {unknown} error */
function failurePage(error) {
  const heading = (error instanceof Refusal && headings[error.kind]) || "This page could not be loaded";
  const reason = reasonOf(error);
  const undo =
    error instanceof Refusal &&
    error.kind === "queue_not_found" &&
    may("manage") &&
    button("Undo a deletion", async () => (await replay(currentPlace(), true)) && show());
  // A policy that shuts an admin out of a queue's other pages can still be repaired.
  const repair = isForbidden(error) && currentPlace().page === "queue" && link(toProperties(currentPlace()), "See its policy");
  const advice = mayPass(error) ? `${reason} The console keeps trying.` : reason;
  return [emptyState(el("h1", {}, heading), advice, button("Try again", show), undo, repair, link("#/", "Go to the queues"))];
}

/** Ends the work of the page that is shown. */
function newVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** @param {Node[]} content */
function draw(content) {
  main.replaceChildren(...content);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent} · Bobbin`;
  scrollTo(0, 0);
  ([...main.querySelectorAll("input")].find((input) => input.autofocus) ?? main).focus({ preventScroll: true });
}

/** Forgets the key and all that it has shown. It asks nothing of the server. */
function askForKey(reason = "") {
  newVisit();
  closeDialogs();
  signOut();
  forgetSamples();
  clearNotices();
  showBar(currentPlace(), leave);
  // Loading the console afresh keeps whatever any module remembers from the next user. It has to wait until the server answers.
  draw(signInPage(reason, hasShownData ? () => location.reload() : show));
}

function leave() {
  remember(location.hash.split("?")[0] || "#/");
  askForKey();
}

/** @param {string} [failure] The reason on show, if this is a retry. */
async function load(failure) {
  const signal = newVisit();
  try {
    const me = await identify(signal);
    const place = currentPlace();
    hasShownData = true;
    if (place.page === "home") {
      return location.replace(toQueues(me.spools.includes("default") ? "default" : me.spools[0]));
    }
    showBar(place, leave);
    watchHealth(signal);
    const content = await pages[place.page](place, signal);
    if (!signal.aborted) draw(content);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refusal && error.status === 401)
      return askForKey(signedIn() ? "The server no longer accepts that key." : "");
    showBar(currentPlace(), leave);
    // Drawing the same failure again would take the focus from the user.
    if (String(error) !== failure) draw(failurePage(error));
    if (mayPass(error)) setTimeout(() => signal.aborted || load(String(error)), retryMillis);
  }
}

function show() {
  closeDialogs();
  clearTrouble("page");
  main.ariaBusy = "true";
  return load();
}

document.body.append(topBar, troubles, main, notices);
showBar(currentPlace(), leave);
listenForShortcuts(main);
addEventListener("hashchange", show);
addEventListener("pagegone", show);
show();
