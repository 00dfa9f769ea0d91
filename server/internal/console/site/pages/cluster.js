// The nodes, and how far each spool's replicas lag, with the worst spool first.

import { call, sentence } from "../core/api.js";
import { box, cell, el, fill, heading, link, nameFilter, span, table } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { toQueues } from "../core/places.js";
import { me } from "../core/session.js";
import { callout, emptyState } from "../parts/notices.js";

/** @import { Place } from "../core/places.js" */
/** @import { Cluster, ClusterNode, Member, Replicas } from "../core/shapes.js" */

const shownSpools = 50;

/** @type {{label: string, tone: string, holds: (spool: Replicas) => boolean, means?: string}[]} Worst first. */
const conditions = [
  { label: "no primary", tone: "bad", holds: (spool) => !spool.available, means: "no primary, so clients get 503" },
  { label: "refusing", tone: "bad", holds: (spool) => !!spool.refusal, means: "too few copies, so clients get 503" },
  { label: "one copy", tone: "bad", holds: (spool) => spool.degraded, means: "only one current copy" },
  {
    label: "lagging",
    tone: "warn",
    holds: (spool) => spool.members.some((m) => m.voting && !m.current),
    means: "a replica that lags",
  },
  { label: "moving", tone: "warn", holds: (spool) => !spool.settled },
  { label: "healthy", tone: "good", holds: () => true },
];

/** @param {Replicas} spool */
const rankOf = (spool) => conditions.findIndex(({ holds }) => holds(spool));

/** @param {string[]} nodes */
const areDown = (nodes) => `${nodes.join(", ")} ${nodes.length === 1 ? "is" : "are"} down`;

/** @param {Cluster} cluster */
function summary({ nodes, catalog, spools }) {
  const down = nodes.filter((node) => !node.up).map((node) => node.name);
  const ranks = spools.map(rankOf);
  const findings = conditions.flatMap(({ means }, rank) => {
    const affected = ranks.filter((other) => other === rank).length;
    return means && affected ? `${counted(affected, "spool has", "spools have")} ${means}.` : [];
  });
  if (!catalog.available) findings.push("The catalog has no primary, so accounts, keys and spools cannot be changed.");
  if (!down.length && !findings.length) {
    return callout("plain", [el("strong", {}, "Every node is up,"), " and every spool has a primary."]);
  }
  const grave = [catalog, ...spools].some((spool) => conditions[rankOf(spool)].tone === "bad");
  const headline = down.length ? `${areDown(down)}.` : "Every node is up.";
  return callout(grave ? "bad" : "warn", [el("strong", {}, headline), " ", findings.join(" ")]);
}

/**
 * @param {ClusterNode} node
 * @param {Cluster} cluster
 */
function nodeRow({ name, address, up, removing, draining }, cluster) {
  const parts = cluster.spools.flatMap(({ members }) => members.filter((member) => member.node === name));
  const [state, tone] = !up ? ["down", "bad"] : draining ? ["stopping", "warn"] : ["up", "good"];
  const numbers = [
    cluster.spools.filter(({ primary }) => primary === name).length,
    cluster.spools.filter(({ nodes }) => nodes.includes(name)).length,
  ];
  const lag = Math.max(0, ...parts.map((member) => member.lag));
  return el(
    "tr",
    {},
    cell(
      "",
      box(
        "name",
        el("strong", {}, name),
        name === cluster.node && span("badge", "this node"),
        removing && span("badge", "being removed"),
      ),
    ),
    cell("", span(`key ${tone}`, state)),
    cell("rest", address),
    ...numbers.map((value) => cell(value ? "number" : "number zero", count(value))),
    cell(lag ? "number" : "number zero", parts.length ? count(lag) : "–"),
  );
}

/**
 * @param {Member} member
 * @param {string} primary
 */
function memberChip({ node, witness, voting, lag, lagUnknown, current, refilling }, primary) {
  const role = node === primary ? "primary" : witness ? "witness" : refilling ? "refilling" : !voting && "joining";
  const standing = lag > 0 && !lagUnknown ? `${count(lag)} behind` : !current && "silent";
  const words = [role, standing].filter(Boolean).join(", ");
  return span(`key ${current && voting ? "good" : "warn"}`, node, !!words && span("hint", ` ${words}`));
}

/**
 * What a spool's clients get, and why, unless all is as usual for them.
 * @param {Replicas} spool
 * @param {Cluster} cluster
 */
function consequence(spool, cluster) {
  const down = spool.nodes.filter((name) => cluster.nodes.some((node) => node.name === name && !node.up));
  const cause = down.length ? `${areDown(down)}.` : "";
  if (!spool.available) {
    const needed = Math.floor(spool.nodes.length / 2) + 1;
    const rule =
      spool.nodes.length > 1 ? `A primary needs ${needed} of the ${spool.nodes.length} copies.` : "It has no other copy.";
    return `${spool === cluster.catalog ? "Changes" : "Sends and receives"} get 503. ${rule} ${cause}`;
  }
  if (spool.refusal) return `Sends and receives get 503. ${sentence(spool.refusal)} ${cause}`;
  if (!spool.degraded || spool === cluster.catalog) return "";
  return `Only ${spool.primary} has a current copy. Clients are served from that alone until a second has filled. ${cause}`;
}

/**
 * @param {Replicas} spool
 * @param {Node | string} title
 * @param {Cluster} cluster
 */
function spoolRow(spool, title, cluster) {
  const effect = consequence(spool, cluster);
  const { label, tone } = conditions[rankOf(spool)];
  const absent = spool.nodes.filter((name) => !spool.members.some(({ node }) => node === name));
  const chips = [
    ...spool.members.map((member) => memberChip(member, spool.primary)),
    ...absent.map((node) => span("key plain", node, spool.available && span("hint", " no copy yet"))),
  ];
  return el(
    "tr",
    {},
    cell("", title),
    cell("", span(`key ${tone}`, label)),
    cell("rest", box("members", ...chips), !!effect && el("p", { className: "problem" }, effect)),
    cell("number", spool.available ? count(spool.committed) : "–"),
  );
}

/** @param {Replicas} spool */
const fullName = ({ account, name }) => `${account}/${name}`;

/**
 * The operator's key opens no other account's spools.
 * @param {Replicas} spool
 */
const titleOf = (spool) =>
  spool.account === me().account.name ? link(toQueues(spool.name), fullName(spool), "open") : fullName(spool);

/**
 * @param {Place} _place
 * @param {AbortSignal} signal
 */
export async function clusterPage(_place, signal) {
  let filter = "";
  let lone = false;
  const [note, footer, nodeRows, spoolRows] = [box(""), box("footer"), el("tbody"), el("tbody")];

  const refresh = await keepFresh(signal, async (signal) => {
    /** @type {Cluster} */
    const cluster = await call("GET", "/admin/v1/cluster", { signal });
    const spools = cluster.spools
      .filter((spool) => fullName(spool).toLowerCase().includes(filter))
      .sort((a, b) => rankOf(a) - rankOf(b));
    lone = cluster.nodes.length === 0;
    fill(note, summary(cluster));
    fill(nodeRows, ...cluster.nodes.map((node) => nodeRow(node, cluster)));
    fill(
      spoolRows,
      ...spools.slice(0, shownSpools).map((spool) => spoolRow(spool, titleOf(spool), cluster)),
      spoolRow(cluster.catalog, span("", "Catalog", span("hint", " of accounts and keys")), cluster),
    );
    fill(
      footer,
      spools.length > shownSpools &&
        `These are the first ${shownSpools} of ${count(spools.length)} spools, the worst first. Filter to see others. `,
      spools.length === 0 && "No spool has that text in its name. ",
      "Lag counts entries of a spool's log. Each is one commit, of any number of messages.",
    );
  });

  const title = box("title", el("h1", {}, "Cluster"));
  if (lone) {
    const advice =
      "Each spool has one copy, on this server's disk. Start it with a name and peers to grow a cluster that outlives a node.";
    return [title, box("card", emptyState("This server is in no cluster", advice))];
  }
  const finder = nameFilter("", (text) => {
    filter = text.toLowerCase();
    return refresh();
  });
  const numbers = ["Primaries", "Copies", "Worst lag"].map((label) => heading(label, "number"));
  return [
    title,
    note,
    el(
      "section",
      { className: "card" },
      box("toolbar", el("h2", {}, "Nodes")),
      table("Nodes", [heading("Node"), heading("State"), heading("Address", "rest"), ...numbers], nodeRows),
    ),
    el(
      "section",
      { className: "card" },
      box("toolbar", el("h2", {}, "Spools"), finder),
      table("Spools", [heading("Spool"), heading("State"), heading("Replicas", "rest"), heading("Entries", "number")], spoolRows),
      footer,
    ),
  ];
}
