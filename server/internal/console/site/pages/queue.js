// One queue: its charts, what needs attention, and its messages.

import { call, queuePath, Refusal, spoolPath } from "../core/api.js";
import { box, button, crumbs, el, fill, link, span } from "../core/dom.js";
import { counted } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toQueue, toQueues } from "../core/places.js";
import { record } from "../core/samples.js";
import { may, me } from "../core/session.js";
import { trendCharts } from "../parts/charts.js";
import { describeQueue } from "../parts/describequeue.js";
import { errorGroups } from "../parts/errorgroups.js";
import { messageList } from "../parts/messagelist.js";
import { emptyState } from "../parts/notices.js";
import { queueActions } from "../parts/queueactions.js";
import { queueNotes } from "../parts/queuenotes.js";
import { deletedQueuePage } from "./deletedqueue.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, Queue, Redrive } from "../core/shapes.js" */
/** @import { Action } from "../parts/queueactions.js" */

const shownFeeders = 10;

/**
 * @param {string} spool
 * @param {Queue} queue
 */
const traitsOf = (spool, { state, settings, deadLetter }) => [
  settings.fifo && span("badge", "FIFO"),
  state === "draining" && span("badge", "draining"),
  deadLetter &&
    span(
      "hint",
      "dead letters go to ",
      link(toQueue({ spool, queue: deadLetter.queue }), deadLetter.queue),
      ` after ${counted(deadLetter.maxAttempts, "attempt")}`,
    ),
];

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function queuePage(place, signal) {
  try {
    return await existingQueuePage(place, signal);
  } catch (error) {
    const missing = error instanceof Refusal && error.kind === "queue_not_found";
    const page = missing && may("read") && (await deletedQueuePage(place, signal));
    if (!page) throw error;
    return page;
  }
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
async function existingQueuePage(place, signal) {
  const { spool } = place;
  /** @type {Queue} */
  let queue;
  /** @type {Redrive | undefined} */
  let task;
  const [charts, traits, notes] = [trendCharts(), box("actions"), queueNotes.map(() => box(""))];
  const messages = may("read") ? messageList(place, signal, () => queue.stats, changed) : undefined;

  async function changed() {
    errors?.forget();
    await refresh();
    await messages?.load();
  }

  /**
   * @param {string} label
   * @param {Action} action
   */
  const control = (label, action, style = "") => button(label, async () => (await action(place, queue, task)) && changed(), style);
  /** @type {(label: string, action: Action, style?: string) => HTMLElement | false} */
  const offer = (label, action, style) => may("manage") && control(label, action, style);
  const errors = messages && errorGroups(place, offer, messages.show);
  const showFailed = messages && (() => messages.show("failed", ""));

  const refresh = await keepFresh(signal, async (signal) => {
    const described = await describeQueue(place, signal);
    /** @type {[Page<Redrive>, Page<Queue>]} */
    const [tasks, feeders] = await Promise.all([
      call("GET", `${queuePath(place)}/redrive`, { signal }),
      call("GET", `${spoolPath(spool)}/queues`, { query: { deadLettersTo: place.queue, limit: shownFeeders }, signal }),
    ]);
    const wasMoving = task?.status === "running";
    [queue, task] = [described, tasks.items[0]];
    const samples = record(queue.uid, queue.stats);
    charts.show(samples);
    fill(traits, ...traitsOf(spool, queue));
    queueNotes.forEach((note, i) =>
      fill(notes[i], note({ spool, queue, samples, feeders: feeders.items, task, offer, showFailed })),
    );
    messages?.update();
    if (wasMoving && task?.status !== "running") messages?.load();
    await errors?.update(queue, feeders.items.length > 0, signal);
  });
  messages?.load();

  const actions = queueActions.filter(({ needs }) => may(needs)).map(({ label, run, style }) => control(label, run, style));
  return [
    crumbs(link("#/spools", "Spools"), link(toQueues(spool), spool)),
    box("title", el("h1", {}, place.queue), traits, box("actions", ...actions)),
    ...notes,
    ...(errors ? [errors.element] : []),
    charts.element,
    messages?.element ??
      box("card", emptyState("Messages are hidden", `A ${me().role} key may see a queue's counts, but not its messages.`)),
  ];
}
