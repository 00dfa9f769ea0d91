// The console's addresses. They follow the #, so a link can be shared and the
// server needs only one page.

/**
 * @typedef {object} Place
 * @property {string} page
 * @property {string} spool Each name is empty where the page has none.
 * @property {string} queue
 * @property {string} topic
 * @property {string} id
 * @property {URLSearchParams} choices
 */

/** A name after a colon is one of a Place's. */
const pages = Object.entries({
  home: "/?",
  spools: "/spools",
  keys: "/keys",
  audit: "/audit",
  cluster: "/cluster",
  queues: "/spools/:spool",
  topics: "/spools/:spool/topics",
  topic: "/spools/:spool/topics/:topic",
  pushes: "/spools/:spool/pushes",
  queue: "/spools/:spool/queues/:queue",
  schedules: "/spools/:spool/queues/:queue/schedules",
  delivery: "/spools/:spool/queues/:queue/delivery",
  properties: "/spools/:spool/queues/:queue/properties",
  message: "/spools/:spool/queues/:queue/messages/:id",
}).map(([page, form]) => ({ page, pattern: new RegExp(`^${form.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`) }));

/**
 * Unlike decodeURIComponent, it does not throw at a stray %.
 * @param {string} name
 */
const decoded = (name) => new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get("name") ?? "";

/** @returns {Place} */
export function currentPlace() {
  const [path, query] = location.hash.slice(1).split("?");
  const found = pages.find(({ pattern }) => pattern.test(path));
  const named = (/** @type {string} */ name) => decoded(found?.pattern.exec(path)?.groups?.[name] ?? "");
  const [spool, queue, topic, id] = ["spool", "queue", "topic", "id"].map(named);
  return { page: found?.page ?? "unknown", spool, queue, topic, id, choices: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Record<string, string>} choices
 */
function address(path, choices) {
  const query = String(new URLSearchParams(Object.entries(choices).filter(([, value]) => value)));
  return query ? `${path}?${query}` : path;
}

/**
 * @param {string} spool
 * @param {Record<string, string>} choices
 */
export const toQueues = (spool, choices = {}) => address(`#/spools/${encodeURIComponent(spool)}`, choices);

/** @param {{spool: string, queue: string}} place */
export const toQueue = ({ spool, queue }, state = "") =>
  address(`${toQueues(spool)}/queues/${encodeURIComponent(queue)}`, { state });

/**
 * @param {{spool: string, queue: string}} place
 * @param {string} id
 * @param {string} state The list that the user came from.
 */
export const toMessage = (place, id, state = "") => address(`${toQueue(place)}/messages/${encodeURIComponent(id)}`, { state });

/** @param {string} spool */
export const toTopics = (spool) => `${toQueues(spool)}/topics`;

/** @param {{spool: string, topic: string}} place */
export const toTopic = ({ spool, topic }) => `${toTopics(spool)}/${encodeURIComponent(topic)}`;

/** @param {string} spool */
export const toPushes = (spool) => `${toQueues(spool)}/pushes`;

/** @param {{spool: string, queue: string}} place */
export const toDelivery = (place) => `${toQueue(place)}/delivery`;

/** @param {{spool: string, queue: string}} place */
export const toProperties = (place) => `${toQueue(place)}/properties`;

/** @param {string} account */
export const toKeys = (account) => address("#/keys", { account });

/** @param {Record<string, string>} choices */
export const toAudit = (choices) => address("#/audit", choices);

/**
 * Puts a choice in the address without loading the page again.
 * @param {string} hash
 */
export const remember = (hash) => history.replaceState(null, "", hash);
