// Graphs, as SVG that stretches to its box.

import { h, svg } from "./dom.js";
import { bytes, duration, percent } from "./format.js";

/** @import { Sample } from "./types.js" */

/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {(sample: Sample) => number} value
 * @property {(sample: Sample) => number} full
 * @property {(value: number) => string} format
 */

/** @type {Measure} */
export const CPU = {
  name: "CPU",
  value: (sample) => sample.cpu_percent,
  full: () => 100,
  format: percent,
};

/** @type {Measure} */
export const MEMORY = {
  name: "Memory",
  value: (sample) => sample.memory_used_bytes,
  full: (sample) => sample.memory_total_bytes,
  format: bytes,
};

const SHORTEST_SPAN_MS = 60_000;
const LONGEST_STEP_MS = 30_000;
const CANVAS = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" };

/** @param {Sample[]} samples */
function spanOf(samples) {
  const end = Date.parse(samples[samples.length - 1].time);

  return { end, length: Math.max(end - Date.parse(samples[0].time), SHORTEST_SPAN_MS) };
}

/**
 * Splits the samples where some are missing, as during a pause.
 * @param {Sample[]} samples
 */
function runsOf(samples) {
  /** @type {Sample[][]} */
  const runs = [];

  samples.forEach((sample, i) => {
    if (i === 0 || Date.parse(sample.time) - Date.parse(samples[i - 1].time) > LONGEST_STEP_MS) {
      runs.push([]);
    }
    runs[runs.length - 1].push(sample);
  });
  return runs;
}

/**
 * @param {Sample[]} samples at least one
 * @param {Measure} measure
 */
function plot(samples, measure) {
  const span = spanOf(samples);
  const x = (/** @type {Sample} */ sample) =>
    100 - (100 * (span.end - Date.parse(sample.time))) / span.length;
  // A guest may claim any numbers.
  const y = (/** @type {Sample} */ sample) =>
    100 - 100 * Math.min(Math.max(measure.value(sample) / measure.full(sample) || 0, 0), 1);

  const shapes = runsOf(samples).flatMap((run) => {
    const points = run.map((sample) => `${x(sample)},${y(sample)}`).join(" ");

    return [
      svg("polygon", { points: `${x(run[0])},100 ${points} ${x(run[run.length - 1])},100` }),
      // The empty last stroke makes a lone sample a dot.
      svg("path", { d: `M${points} h0` }),
    ];
  });
  return svg("svg", { ...CANVAS, class: "plot", "aria-label": measure.name }, shapes);
}

/**
 * A small graph, and the latest value.
 * @param {Sample[] | undefined} samples
 * @param {Measure} measure
 */
export function sparkline(samples, measure) {
  const latest = samples?.at(-1);

  return (
    samples &&
    latest &&
    h("div", { class: "sparkline" }, plot(samples, measure), measure.format(measure.value(latest)))
  );
}

/**
 * @param {SVGElement} picture
 * @param {string[]} heights from the top
 * @param {string[]} times from the left
 */
function withAxes(picture, heights, times) {
  const axis = (/** @type {string} */ name, /** @type {string[]} */ labels) =>
    h("div", { class: name }, ...labels.map((label) => h("span", {}, label)));

  return h("div", { class: "chart" }, axis("heights", heights), picture, axis("times", times));
}

/**
 * @param {Sample[]} samples at least one
 * @param {Measure} measure
 */
export function graph(samples, measure) {
  const full = measure.full(samples[samples.length - 1]);
  const { end, length } = spanOf(samples);
  const clock = (/** @type {number} */ time) => new Date(time).toLocaleTimeString();

  return withAxes(
    plot(samples, measure),
    [full, full / 2, 0].map(measure.format),
    [end - length, end - length / 2, end].map(clock),
  );
}

/** @param {{day: string, seconds: number}[]} days at least one */
export function dailyBars(days) {
  const most = Math.max(...days.map(({ seconds }) => seconds), 1);
  const width = 100 / days.length;
  const bars = days.map(({ day, seconds }, i) => {
    const height = (100 * seconds) / most;
    const box = { x: (i + 0.15) * width, y: 100 - height, width: 0.7 * width, height };

    return svg("rect", box, svg("title", {}, `${day}: ${duration(seconds)}`));
  });

  return withAxes(
    svg("svg", { ...CANVAS, class: "plot", "aria-label": "Each day" }, bars),
    [most, most / 2, 0].map(duration),
    [days[0].day, days[days.length - 1].day],
  );
}
