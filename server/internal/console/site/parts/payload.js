// Shows payloads, which anyone who can send has chosen, as inert text.

import { box, button, el, fill, span } from "../core/dom.js";
import { bytes } from "../core/format.js";

/** @import { Message } from "../core/shapes.js" */

// More than this makes a page slow. A download has it all.
const shownLength = 65_536;
const deepestIndent = 16;

// These would be invisible, or would reorder the text around them. The joiners
// stay, as emoji and several scripts need them.
const unseen = /((?:(?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+)/u;

/** @param {string} character */
const escaped = (character) => (character === "\r" ? "\\r" : `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** @param {string} text */
export const visibly = (text) => text.split(unseen).map((part, i) => (i % 2 ? span("escape", [...part].map(escaped).join("")) : part));

/** @param {Message} message */
const bytesOf = ({ body, bodyBase64 = "" }) =>
  body === undefined ? Uint8Array.from(atob(bodyBase64), (character) => character.charCodeAt(0)) : new TextEncoder().encode(body);

/** @param {Uint8Array} data */
const hex = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Uint8Array} data */
const ascii = (data) => Array.from(data, (byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "·")).join("");

/** @param {Uint8Array} data */
function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = data.subarray(at, at + 16);
    lines.push(`${at.toString(16).padStart(4, "0")}  ${hex(row).padEnd(47)}  ${ascii(row)}`);
  }
  return lines.join("\n");
}

/**
 * Returns "" unless the text is a JSON object or array. It moves only white
 * space: parsing and printing would round long numbers and drop repeated names.
 * @param {string} text
 */
function indentedJSON(text) {
  try {
    if (text.length > shownLength || !(JSON.parse(text) instanceof Object)) return "";
  } catch {
    return "";
  }
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, deepestIndent));
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    return token === "," ? token + newLine() : token === ":" ? ": " : token.trim();
  });
}

/** @param {string} text */
const asciiLower = (text) => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/**
 * Finds a text as the server does: as it is, or else with any white space around JSON's punctuation.
 * @param {string} text
 * @param {string} sought
 * @returns {[number, number]} Where it starts and ends, or zeros if it is not there.
 */
function locate(text, sought) {
  const [within, wanted] = [asciiLower(text), asciiLower(sought)];
  const at = within.indexOf(wanted);
  if (at >= 0) return [at, at + wanted.length];
  const parts = wanted.split(/\s*([{}[\],:])\s*/).filter(Boolean);
  const found = new RegExp(parts.map((part) => part.replace(/[^\w\s]/g, "\\$&")).join("\\s*")).exec(within);
  return found ? [found.index, found.index + found[0].length] : [0, 0];
}

/**
 * One line of a payload, with what was searched for marked.
 * @param {Message} message
 * @param {string} sought
 */
export function excerpt(message, sought) {
  if (message.size === 0) return [span("hint", message.state === "unavailable" ? "cannot be read" : "empty")];
  const text = message.body ?? ascii(bytesOf(message));
  const [start, end] = locate(text, sought);
  return [
    message.body === undefined && span("badge", "binary"),
    !!message.offset && "…",
    ...visibly(text.slice(0, start)),
    end > start && el("mark", {}, ...visibly(text.slice(start, end))),
    ...visibly(text.slice(end)),
  ];
}

/** @param {Message} message */
function download(message) {
  const href = URL.createObjectURL(new Blob([bytesOf(message)], { type: "application/octet-stream" }));
  el("a", { href, download: `${message.id}.bin` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Message} message */
export function payloadView(message) {
  const { body, size } = message;
  const json = indentedJSON(body ?? "");
  const content = el("pre", { className: "payload", tabIndex: 0, ariaLabel: "Payload" });
  const note = el("p", { className: "footer" });
  /** @type {[string, () => (Node | string)[], number][]} A name, the content, and the length of the whole. */
  const forms = [["Hex", () => [hexDump(bytesOf(message).subarray(0, shownLength))], size]];
  if (body !== undefined) forms.unshift(["Text", () => visibly(body.slice(0, shownLength)), body.length]);
  if (json) forms.unshift(["JSON", () => visibly(json), 0]);
  const tabs = forms.map(([name, draw, length]) =>
    button(name, () => {
      for (const tab of tabs) tab.ariaPressed = String(tab.textContent === name);
      content.replaceChildren();
      for (const part of draw()) content.append(part);
      fill(
        note,
        size === 0 ? "The payload is empty." : length > shownLength && "Only the start is shown. Download it to see the rest.",
      );
    }),
  );
  tabs[0].click();
  const tools = box(
    "actions",
    box("tabs", ...tabs),
    button("Download", () => download(message)),
  );
  return el(
    "section",
    { className: "card" },
    box("toolbar", el("h2", {}, "Payload ", span("hint", bytes(size))), tools),
    content,
    note,
  );
}
