// The messages that a queue is sent by the clock.

import { call, queuePath, queueUID, requireAbsent } from "../core/api.js";
import { box, cell, el, heading, span } from "../core/dom.js";
import { utc } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { may } from "../core/session.js";
import { briefly } from "../core/text.js";
import { contentFields, orderFields } from "../parts/content.js";
import { ask, field, input } from "../parts/dialog.js";
import { controls, listing, pageSize, row, when } from "../parts/listing.js";
import { emptyState } from "../parts/notices.js";
import { queueHead } from "../parts/tabs.js";

/** @import { Place } from "../core/places.js" */
/** @import { Page, Schedule } from "../core/shapes.js" */

/** @typedef {Place & {uid?: string}} SeenPlace It has the uid of the queue that the page showed. */

/**
 * @param {Place} place
 * @param {string} name
 */
const schedulePath = (place, name) => `${queuePath(place)}/schedules/${encodeURIComponent(name)}`;

/**
 * @param {SeenPlace} place
 * @param {Schedule} [schedule] Absent for a new one.
 */
function edit(place, schedule) {
  const name = input("name", { required: true, defaultValue: schedule?.name ?? "" });
  const cron = input("cron", { required: true, defaultValue: schedule?.cron ?? "" });
  const zone = input("timeZone", { defaultValue: schedule?.timeZone ?? "", placeholder: "UTC" });
  const uniqueKey = input("uniqueKey", { defaultValue: schedule?.uniqueKey ?? "" });
  const [content, order] = [contentFields(schedule), orderFields(schedule)];
  return ask({
    title: schedule ? `Schedule ${schedule.name}` : "New schedule",
    content: [
      !schedule && field("Name", name),
      box(
        "fields",
        field("When", cron, "Such as 0 7 * * mon-fri, @daily or @every 90s"),
        field("Time zone", zone, "Such as Europe/Berlin"),
      ),
      ...content.elements,
      box("fields", ...order.elements, field("Unique key", uniqueKey, "Skips a tick while the last is not done")),
    ],
    verb: "Save",
    async submit() {
      const path = schedulePath(place, name.value.trim());
      const times = { cron: cron.value.trim(), timeZone: zone.value.trim() };
      const json = { ...times, ...content.read(), ...order.read(), uniqueKey: uniqueKey.value || undefined };
      if (!schedule) await requireAbsent(path, "The queue has a schedule of that name already.");
      // The form has no say in whether it is paused, and must not bring back one that has been deleted.
      const paused = schedule ? (await call("GET", path, { readOnly: true })).paused : false;
      /** @type {Schedule} */
      const saved = await call("PUT", path, { json: { ...json, paused }, query: { uid: place.uid } });
      return saved.paused || !saved.next.length
        ? `Saved ${saved.name}.`
        : `Saved ${saved.name}. It runs next at ${utc(saved.next[0])}.`;
    },
  });
}

/**
 * @param {SeenPlace} place
 * @param {Schedule} schedule
 */
function switchPause(place, { name, paused }) {
  const verb = paused ? "Resume" : "Pause";
  return ask({
    title: `${verb} the schedule ${name}?`,
    content: [el("p", {}, paused ? "It sends again from its next tick on." : "It sends nothing until it is resumed.")],
    verb,
    async submit() {
      // A schedule is set as a whole, and may have changed since the page read it.
      const current = await call("GET", schedulePath(place, name), { readOnly: true });
      await call("PUT", schedulePath(place, name), { json: { ...current, paused: !paused }, query: { uid: place.uid } });
      return `${verb}d ${name}.`;
    },
  });
}

/**
 * @param {SeenPlace} place
 * @param {Schedule} schedule
 */
const remove = (place, { name }) =>
  ask({
    title: `Delete the schedule ${name}?`,
    content: [el("p", {}, "The messages that it has sent stay in the queue.")],
    verb: "Delete",
    destroys: true,
    async submit() {
      await call("DELETE", schedulePath(place, name), { query: { uid: place.uid } });
      return `Deleted ${name}.`;
    },
  });

/**
 * Gives the ticks by the schedule's own clock, so that they can be checked against its cron.
 * @param {Schedule} schedule
 */
function ticks({ next, paused, timeZone }) {
  if (paused) return [span("key warn", "paused")];
  if (next.length === 0) return ["never"];
  const local = tickFormat(timeZone || "UTC");
  return [when(next[0]), el("ol", { className: "ticks" }, ...next.map((time) => el("li", { title: utc(time) }, local(time))))];
}

/**
 * @param {string} timeZone
 * @returns {(time: string) => string}
 */
function tickFormat(timeZone) {
  try {
    const day = new Intl.DateTimeFormat("en", { timeZone, weekday: "short" });
    const clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }); // Swedish has ISO's order.
    return (time) => `${day.format(new Date(time))} ${clock.format(new Date(time))}`;
  } catch {
    return utc; // The server's list of zones is not the browser's.
  }
}

/** @param {Schedule} schedule */
function message({ body, bodyBase64, headers = {}, group, priority, uniqueKey }) {
  const traits = [
    ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`),
    group && `group ${group}`,
    priority && `priority ${priority}`,
    uniqueKey && `unique key ${uniqueKey}`,
  ];
  return [
    body ? el("code", {}, ...briefly(body)) : span("badge", bodyBase64 ? "binary" : "empty"),
    span("hint below", ...briefly(traits.filter(Boolean).join(", "))),
  ];
}

/**
 * @param {Place} place
 * @param {AbortSignal} signal
 */
export async function schedulesPage(place, signal) {
  /** @type {SeenPlace} */
  let seen = place;
  const control = controls(() => refresh());
  const headings = ["Schedule", "When", "Next times", "Message", ""].map((label) => heading(label));
  const list = listing("Schedules", headings, [may("manage") && control("New schedule", () => edit(seen), "primary")], () =>
    refresh(),
  );

  /** @param {Schedule} schedule */
  const buttons = (schedule) => [
    control("Edit", () => edit(seen, schedule), "open", schedule.name),
    control(schedule.paused ? "Resume" : "Pause", () => switchPause(seen, schedule), "", schedule.name),
    control("Delete", () => remove(seen, schedule), "danger", schedule.name),
  ];
  /** @param {Schedule} schedule */
  const rowOf = (schedule) =>
    row(
      cell("lead", el("strong", {}, schedule.name)),
      cell("", el("code", {}, schedule.cron), span("hint below", schedule.timeZone || "UTC")),
      cell("", ...ticks(schedule)),
      cell("wraps", ...message(schedule)),
      cell("buttons", may("manage") && box("actions", ...buttons(schedule))),
    );

  const refresh = await keepFresh(signal, async (signal) => {
    const uid = await queueUID(place, signal);
    /** @type {Page<Schedule>} */
    const page = await call("GET", `${queuePath(place)}/schedules`, { query: { limit: pageSize, after: list.after() }, signal });
    seen = { ...place, uid };
    list.show(
      page.items.map(rowOf),
      page.next,
      emptyState("No schedules", "A schedule sends this queue one message at each of its times."),
      page.items.length > 0 && "Times are in each schedule's own zone.",
    );
  });
  return [...queueHead(place), list.element];
}
