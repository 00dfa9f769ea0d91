// The charts of depth, rates and age, for a spool or a queue.

import { box, el, fill, span } from "../core/dom.js";
import { compact, count, duration } from "../core/format.js";
import { unbrokenRuns } from "../core/samples.js";

/** @import { Sample } from "../core/samples.js" */

/** @typedef {{label: string, tone: string, value: (sample: Sample) => number | undefined}} Series */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {Series[]} series
 * @property {(value: number) => string} format
 * @property {(highest: number) => number} ceiling
 */

// Lines are drawn in a square of this side, which the style sheet stretches.
const side = 1000;
const shortestSpanSeconds = 30;

/** @param {number} highest */
function roundCeiling(highest) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return Math.max(2, unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= highest) ?? 10));
}

const timeCeilings = [10, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14400, 28800, 43200, 86400];

/** @type {Chart[]} */
const charts = [
  {
    title: "Depth",
    series: /** @type {const} */ (["visible", "pending", "delayed", "failed"]).map((state) => ({
      label: state,
      tone: state,
      value: (sample) => sample.stats[state],
    })),
    format: (value) => (value < 100_000 ? count(value) : compact(value)),
    ceiling: roundCeiling,
  },
  {
    title: "Messages a second",
    series: [
      { label: "sent", tone: "visible", value: (sample) => sample.rates?.sent },
      { label: "acked", tone: "good", value: (sample) => sample.rates?.acked },
      { label: "nacked", tone: "failed", value: (sample) => sample.rates?.nacked },
    ],
    format: compact,
    ceiling: roundCeiling,
  },
  {
    title: "Oldest visible message",
    series: [{ label: "waiting", tone: "pending", value: (sample) => sample.age }],
    format: duration,
    ceiling: (highest) => timeCeilings.find((step) => step >= highest) ?? 86400 * roundCeiling(highest / 86400),
  },
];

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @param {Chart} chart */
function chartView({ title, series, format, ceiling }) {
  const plot = shape("svg", { viewBox: `0 0 ${side} ${side}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  const [when, legend, scale, axis] = [span("hint"), box("legend"), box("scale"), box("axis")];
  /** @type {Sample[]} */
  let samples = [];
  /** @type {number | undefined} How far across the plot the pointer is, from 0 to 1. */
  let pointer;

  function draw() {
    const latest = samples[samples.length - 1];
    const seconds = Math.max(shortestSpanSeconds, latest.at - samples[0].at);
    const top = ceiling(Math.max(...samples.flatMap((sample) => series.map(({ value }) => value(sample) ?? 0))));
    const x = (/** @type {Sample} */ sample) => Math.round(side * (1 - (latest.at - sample.at) / seconds));
    const shown = samples.find((sample) => pointer !== undefined && x(sample) >= pointer * side) ?? latest;
    const lines = series.toReversed().flatMap(({ tone, value }) =>
      unbrokenRuns(samples).flatMap((run) => {
        const points = run.flatMap((sample) => {
          const height = value(sample);
          return height === undefined ? [] : `${x(sample)},${Math.round(side * (1 - height / top))}`;
        });
        const end = points.slice(-1);
        return [
          shape("polyline", { class: tone, points: points.join(" ") }),
          shape("polyline", { class: `dot ${tone}`, points: [...end, ...end].join(" ") }),
        ];
      }),
    );
    const guides = `M0 0H${side}M0 ${side / 2}H${side}M0 ${side}H${side}${shown === latest ? "" : `M${x(shown)} 0V${side}`}`;
    plot.replaceChildren(shape("path", { d: guides }), ...lines);
    fill(when, shown !== latest && `${duration(latest.at - shown.at)} ago`);
    fill(scale, span("", format(top)), span("", format(top / 2)), span("", "0"));
    fill(axis, span("", `${duration(seconds)} ago`), span("", "now"));
    fill(
      legend,
      ...series.map(({ label, tone, value }) => {
        const reading = value(shown);
        return box("reading", el("strong", {}, reading === undefined ? "–" : format(reading)), span(`key ${tone}`, label));
      }),
    );
  }

  plot.onpointermove = plot.onpointerleave = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    pointer = event.type === "pointermove" ? (event.clientX - left) / width : undefined;
    draw();
  };
  return {
    element: el("figure", { className: "card chart" }, el("figcaption", {}, title, when), legend, box("plot", scale, plot, axis)),
    show(/** @type {Sample[]} */ all) {
      samples = all;
      draw();
    },
  };
}

export function trendCharts() {
  const views = charts.map(chartView);
  return {
    element: box("charts", ...views.map((view) => view.element)),
    show: (/** @type {Sample[]} */ samples) => views.forEach((view) => view.show(samples)),
  };
}
