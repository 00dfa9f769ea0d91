// The console's addresses. They follow the #, so a link can be shared and the
// server needs only one page.

/**
 * @typedef {object} Place
 * @property {string} page
 * @property {string} spool Each name is empty where the page has none.
 * @property {string} queue
 * @property {string} id
 * @property {URLSearchParams} choices
 */

const pages = Object.entries({
  home: /^\/?$/,
  spools: /^\/spools$/,
  cluster: /^\/cluster$/,
  queues: /^\/spools\/([^/]+)$/,
  queue: /^\/spools\/([^/]+)\/queues\/([^/]+)$/,
  message: /^\/spools\/([^/]+)\/queues\/([^/]+)\/messages\/([^/]+)$/,
});

/** @returns {Place} */
export function currentPlace() {
  const [path, query] = location.hash.slice(1).split("?");
  const [page, pattern] = pages.find(([, pattern]) => pattern.test(path)) ?? ["unknown", /^/];
  const [spool = "", queue = "", id = ""] = (pattern.exec(path) ?? []).slice(1).map(decodeURIComponent);
  return { page, spool, queue, id, choices: new URLSearchParams(query) };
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

/**
 * Puts a choice in the address without loading the page again.
 * @param {string} hash
 */
export const remember = (hash) => history.replaceState(null, "", hash);
