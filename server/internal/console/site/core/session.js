// Who is signed in, and what they may do. The server enforces it; the console
// only keeps from offering what would be refused.

import { call, storedKey } from "./api.js";

/** @import { Identity, Right } from "./shapes.js" */

/** @type {Identity | undefined} */
let identity;
let clockLeadMillis = 0;

/**
 * Asks the server again, as spools, plans and keys change.
 * @param {AbortSignal} signal
 * @returns {Promise<Identity>}
 */
export async function identify(signal) {
  /** @type {Identity} */
  const found = await call("GET", "/v1/whoami", { signal });
  identity = found;
  clockLeadMillis = Date.parse(found.time) - Date.now();
  return found;
}

/** The time by the server's clock, so many seconds from now. The browser's may be wrong. */
export const serverTime = (seconds = 0) => new Date(Date.now() + clockLeadMillis + 1000 * seconds).toISOString();

export const identified = () => identity !== undefined;

export function me() {
  if (!identity) throw new Error("Nobody is signed in.");
  return identity;
}

/** @param {Right} right */
export const may = (right) => me().rights.includes(right);

export const isOperator = () => may("administer") && me().account.name === "default";

export const signedIn = () => storedKey.get() !== "";

/** @param {string} key */
export async function signIn(key) {
  if (!/^[!-~]+$/.test(key)) throw new Error("A key has only ASCII characters, and no space.");
  await call("GET", "/v1/whoami", { key, signal: new AbortController().signal });
  storedKey.set(key);
}

export function signOut() {
  storedKey.forget();
  identity = undefined;
}
