// What can be done to chosen messages.

import { call, Refusal, spoolPath } from "../core/api.js";
import { el } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { ask } from "./dialog.js";

/** @import { Message } from "../core/shapes.js" */

/**
 * A handle goes stale when its message changes, so this never touches a
 * message in a state that the user has not seen.
 * @param {string} path
 * @param {Message[]} messages
 * @param {string} done
 */
async function byHandle(path, messages, done) {
  const outcomes = await Promise.allSettled(messages.map(({ handle }) => call("POST", path, { handle })));
  const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  const summary = `${done} ${counted(messages.length - errors.length, "message")}.`;
  const failure = errors.find((error) => !(error instanceof Refusal && error.kind === "stale_token"));
  if (failure) throw new Error(`${summary} Not confirmed: ${count(errors.length)}. ${failure.message}`);
  return errors.length ? `${summary} Left ${count(errors.length)} that had changed or gone meanwhile.` : summary;
}

/** @param {Message[]} messages */
const named = (messages) => (messages.length === 1 ? `message ${messages[0].id}` : counted(messages.length, "message"));

/**
 * @param {string} spool
 * @param {Message[]} messages
 */
export const recover = (spool, messages) =>
  ask({
    title: `Recover ${named(messages)}?`,
    content: [el("p", {}, "A recovered message gets its retries back, and is delivered again.")],
    verb: "Recover",
    submit: () => byHandle(`${spoolPath(spool)}/recover`, messages, "Recovered"),
  });

/**
 * @param {string} spool
 * @param {Message[]} messages
 */
export const discard = (spool, messages) =>
  ask({
    title: `Discard ${named(messages)}?`,
    content: [el("p", {}, "A discarded message is removed from its queue, even if a worker holds it.")],
    verb: "Discard",
    destroys: true,
    submit: () => byHandle(`${spoolPath(spool)}/discard`, messages, "Discarded"),
  });
