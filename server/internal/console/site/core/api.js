// Calls the native API. The key goes only into a header, and lasts only as long as the tab.

const keyItem = "bobbin.key";
const readTimeoutMillis = 15_000;
const maxTriesOverRate = 5;

export const storedKey = {
  get: () => sessionStorage.getItem(keyItem) ?? "",
  set: (/** @type {string} */ key) => sessionStorage.setItem(keyItem, key),
  forget: () => sessionStorage.removeItem(keyItem),
};

/** An error from the server or, with status 0, the lack of an answer from it. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} kind
   * @param {string} message
   */
  constructor(status, kind, message) {
    super(message);
    this.status = status;
    this.kind = kind;
  }
}

/**
 * @param {unknown} error
 * @returns {error is Refusal}
 */
export const isForbidden = (error) => error instanceof Refusal && error.kind === "forbidden";

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | undefined>} [query] Empty values are left out.
 * @property {unknown} [json] A string is taken to be JSON already.
 * @property {string} [handle]
 * @property {string} [idempotencyKey]
 * @property {string} [key] Stands in for the stored one.
 * @property {AbortSignal} [signal] Given only by calls that change nothing. It also limits their time.
 * @property {boolean} [readOnly] Marks a call that changes nothing, but has no signal.
 */

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
function request(method, path, { query = {}, json, handle, idempotencyKey, key = storedKey.get(), signal }) {
  const url = new URL(".." + path, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.set(name, String(value));
  }
  const headers = new Headers();
  if (key) headers.set("Authorization", `Bearer ${key}`);
  if (handle) headers.set("Spooler-Handle", handle);
  if (idempotencyKey) headers.set("Bobbin-Idempotency-Key", idempotencyKey);
  if (json) headers.set("Content-Type", "application/json");
  return fetch(url, { method, headers, body: typeof json === "string" ? json : JSON.stringify(json), cache: "no-store", signal });
}

/**
 * Makes a read again if it was turned away for the plan's request rate, or
 * because the server got its first key meanwhile.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
async function read(method, path, options) {
  const key = storedKey.get();
  let reply = await request(method, path, options);
  if (reply.status === 401 && !key && storedKey.get()) reply = await request(method, path, options);
  for (let tries = 1; tries < maxTriesOverRate && reply.headers.get("Bobbin-Error") === "rate_limited"; tries++) {
    // A page's requests must not all come back at once.
    const seconds = Number(reply.headers.get("Retry-After")) + Math.random();
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    reply = await request(method, path, options);
  }
  return reply;
}

const inDoubt = () => new Refusal(0, "", "The server did not answer, so this may or may not have happened.");

/** @type {Record<string, string>} The server's words for these are about uids, which the console never shows. */
const reworded = {
  queue_replaced: "the queue was deleted and made again, so nothing was done; close this to see the new one",
  topic_replaced: "the topic was deleted and made again, so nothing was done; close this to see the new one",
};

/**
 * @param {number} status
 * @param {{kind?: string, message?: string} | null} body
 */
function refusal(status, body) {
  const kind = body?.kind ?? "";
  return new Refusal(status, kind, sentence(reworded[kind] ?? body?.message ?? `the server answered with status ${status}`));
}

/**
 * A proxy may answer with any status after it has passed the request on, so
 * its reply says nothing of what the server did.
 * @param {Response} reply
 * @param {boolean} readOnly
 */
function fromProxy(reply, readOnly) {
  const cause = `Something other than Bobbin, perhaps a proxy, answered with status ${reply.status}`;
  return new Refusal(0, "", readOnly ? `${cause}.` : `${cause}, so this may or may not have happened.`);
}

/**
 * Bobbin's own errors have a kind or, as a 503 has none, a header.
 * @param {Response} reply
 * @param {any} body
 * @param {boolean} readOnly
 */
function errorOf(reply, body, readOnly) {
  const own = reply.headers.has("Bobbin-Error") || /^[a-z_]+$/.test(body?.kind ?? "");
  return own ? refusal(reply.status, body) : fromProxy(reply, readOnly);
}

/**
 * Returns the reply's JSON, or throws a Refusal.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function call(method, path, { signal, readOnly = signal !== undefined, ...options } = {}) {
  let reply, text;
  try {
    const bounded = signal && AbortSignal.any([signal, AbortSignal.timeout(readTimeoutMillis)]);
    reply = await (readOnly ? read : request)(method, path, { ...options, signal: bounded });
    text = await reply.text();
  } catch {
    signal?.throwIfAborted();
    throw readOnly ? new Refusal(0, "", "The server does not answer.") : inDoubt();
  }
  let body;
  try {
    body = text ? JSON.parse(text) : null;
  } catch {
    throw fromProxy(reply, readOnly);
  }
  if (!reply.ok) throw errorOf(reply, body, readOnly);
  return body;
}

/**
 * Posts, and yields the reply's lines of JSON as they come.
 * @param {string} path
 * @param {unknown} json
 * @param {AbortSignal} signal Hangs up, which stops the server's work.
 * @returns {AsyncGenerator<unknown>}
 */
export async function* stream(path, json, signal) {
  try {
    const reply = await request("POST", path, { json, signal });
    if (!reply.ok || !reply.body) throw errorOf(reply, await reply.json().catch(() => null), false);
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (unfinished + chunk.value).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines.map((text) => JSON.parse(text))) {
        if (line.error) throw refusal(line.status, line.error);
        yield line;
      }
    }
  } catch (error) {
    throw error instanceof Refusal ? error : inDoubt();
  }
}

/** @param {string} text */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** @param {string} spool */
export const spoolPath = (spool) => `/v1/spools/${encodeURIComponent(spool)}`;

/** @param {{spool: string, queue: string}} place */
export const queuePath = ({ spool, queue }) => `${spoolPath(spool)}/queues/${encodeURIComponent(queue)}`;

/** @param {{spool: string, topic: string}} place */
export const topicPath = ({ spool, topic }) => `${spoolPath(spool)}/topics/${encodeURIComponent(topic)}`;

/**
 * @param {{spool: string, topic: string}} place
 * @param {string} name Its queue, or its id.
 */
export const subscriptionPath = (place, name) => `${topicPath(place)}/subscriptions/${encodeURIComponent(name)}`;

/**
 * The `match` of a listing, for the names that have a text in them.
 * @param {string} text
 */
export const containing = (text) => text && `(?i)${literally(text)}`;

/** @param {string} text */
export const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Refuses to make what is there already, for the routes whose PUT would replace it.
 * @param {string} path
 * @param {string} complaint
 */
export async function requireAbsent(path, complaint) {
  try {
    await call("GET", path, { readOnly: true });
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return;
    throw error;
  }
  throw new Error(complaint);
}

/**
 * Returns the uid of a queue, or none if a policy hides it. A page reads it before what it shows of
 * the queue, so that a change which passes the uid cannot reach a queue that the user has not seen.
 * @param {{spool: string, queue: string}} place
 * @param {AbortSignal} signal
 * @returns {Promise<string | undefined>}
 */
export async function queueUID(place, signal) {
  try {
    return (await call("GET", queuePath(place), { signal })).uid;
  } catch (error) {
    if (!isForbidden(error)) throw error;
    return undefined;
  }
}
