// @ts-check
// One test's figures, and its rate, delay and loss over a shared time axis.

import { element, rate, rateUnit } from "./page.js";

/**
 * @typedef {"up" | "down"} Direction
 * @typedef {{retransmits: number | null, rtt_seconds: number | null}} Tcp
 * @typedef {{datagrams?: number, received?: number, lost: number | null, jitter_seconds: number | null}} Udp
 * @typedef {{bits_per_second: number, basis: string, tcp: Tcp | null, udp: Udp | null}} Figures
 * @typedef {Figures & {start: number, end: number, omitted?: boolean}} Interval
 * @typedef {Figures & {intervals: Interval[]}} Flow
 * @typedef {{from: number, to: number, interval: Interval}} Step
 * @typedef {{name: string, unit?: string, height: number, read: (figures: Figures) => number | null | undefined}} Panel
 */

/** @type {Direction[]} */
export const DIRECTIONS = ["up", "down"];
const MAX_STEPS = 600;
const [LEFT, RIGHT, TITLE, BOTTOM] = [40, 10, 33, 20];

/** @param {number | null | undefined} seconds */
const milliseconds = (seconds) => (seconds == null ? null : seconds * 1000);

/** @param {Figures} figures */
function lossPercent({ udp }) {
  const arrived = udp?.datagrams ?? udp?.received;
  if (udp?.lost == null || arrived == null || udp.lost + arrived === 0) return null;
  return (100 * udp.lost) / (udp.lost + arrived);
}

/** @type {Panel[]} */
const DETAILS = [
  { name: "Round trip", unit: "ms", height: 44, read: ({ tcp }) => milliseconds(tcp?.rtt_seconds) },
  { name: "Retransmits", height: 44, read: ({ tcp }) => tcp?.retransmits },
  { name: "Jitter", unit: "ms", height: 44, read: ({ udp }) => milliseconds(udp?.jitter_seconds) },
  { name: "Loss", unit: "%", height: 44, read: lossPercent },
];

/** @param {number} value */
const short = (value) => String(Number.isInteger(value) ? value : Number(value.toPrecision(3)));

/** A round step that covers `span` in at most `count`. @param {number} span @param {number} count */
function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * ([1, 2, 5].find((factor) => factor * power * count >= span) ?? 10);
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
  node.textContent = text;
  return node;
}

export class Chart {
  /** @type {Record<Direction, Step[]>} */
  #steps = { up: [], down: [] };
  #phaseStart = 0;
  #plannedEnd = 0;
  #drawPending = false;
  #figures = { up: element("div", { className: "up" }), down: element("div", { className: "down" }) };
  #svg = svgElement("svg", { class: "chart", role: "img", "aria-label": "Rate, delay and loss over time" });

  /** @param {HTMLElement} place */
  constructor(place) {
    this.place = place;
    place.append(element("div", { className: "figures" }, this.#figures.up, this.#figures.down), this.#svg);
    new ResizeObserver(() => this.#drawSoon()).observe(place);
    this.clear();
  }

  clear() {
    this.#steps = { up: [], down: [] };
    this.beginPhase(0);
    DIRECTIONS.forEach((direction) => this.show(direction, null, ""));
  }

  /** What is added from now on follows what is there. @param {number} plannedSeconds */
  beginPhase(plannedSeconds) {
    this.#phaseStart = this.#end();
    this.#plannedEnd = this.#phaseStart + plannedSeconds;
    this.#drawSoon();
  }

  /** Keeps only the newest steps where `rolling`. @param {Direction} direction @param {Interval} interval */
  add(direction, interval, rolling = false) {
    const steps = this.#steps[direction];
    const from = Math.max(this.#phaseStart, steps.at(-1)?.to ?? 0);
    steps.push({ from, to: from + interval.end - interval.start, interval });
    if (rolling && steps.length > MAX_STEPS) steps.shift();
    this.#drawSoon();
  }

  /** @param {Direction} direction @param {Figures | null} figures @param {string} when */
  show(direction, figures, when) {
    const [number, unitName] = figures ? rate(figures.bits_per_second) : ["–", ""];
    const details = DETAILS.flatMap(({ name, unit = "", read }) => {
      const value = figures && read(figures);
      const mean = figures && name === "Round trip" && !("start" in figures) ? "mean " : "";
      return value == null ? [] : [`${mean}${name.toLowerCase()} ${short(value)}${unit === "ms" ? " " : ""}${unit}`];
    });
    const note = figures ? ` ${when}${figures.basis === "sender" ? ", as sent" : ""}` : "";
    this.#figures[direction].replaceChildren(
      element("p", {}, element("b", {}, direction === "up" ? "↑ Up" : "↓ Down"), element("small", {}, note)),
      element("p", {}, element("span", { className: "figure" }, number), element("span", { className: "unit" }, ` ${unitName}`)),
      element("small", {}, details.map((detail) => detail.replace(" ms", "\u00a0ms")).join(", ") || "\u00a0"),
    );
  }

  /** A stored run, in place of what is there. @param {{plan: {direction: string}} & Record<Direction, Flow | null>} run */
  showRun(run) {
    this.clear();
    for (const direction of DIRECTIONS) {
      if (run.plan.direction === "both") this.beginPhase(0);
      run[direction]?.intervals.forEach((interval) => this.add(direction, interval));
      this.show(direction, run[direction], "whole test");
    }
  }

  #end() {
    return Math.max(...DIRECTIONS.map((direction) => this.#steps[direction].at(-1)?.to ?? 0));
  }

  #drawSoon() {
    if (this.#drawPending) return;
    this.#drawPending = true;
    requestAnimationFrame(() => {
      this.#drawPending = false;
      if (this.place.clientWidth > 0) this.#draw(this.place.clientWidth);
    });
  }

  /** @param {number} width */
  #draw(width) {
    const all = Object.values(this.#steps).flat();
    const highest = (/** @type {Panel["read"]} */ read) => all.reduce((top, step) => Math.max(top, read(step.interval) ?? 0), 0);
    const unit = rateUnit(highest((figures) => figures.bits_per_second) || 1e6);
    /** @type {Panel[]} */
    const panels = [
      { name: "Rate", unit: unit.name, height: 150, read: (figures) => figures.bits_per_second / unit.size },
      ...DETAILS.filter(({ read }) => all.some((step) => read(step.interval) != null)),
    ];
    const start = all.reduce((first, step) => Math.min(first, step.from), this.#end());
    const span = Math.max(this.#end(), this.#plannedEnd) - start || 10;
    const x = (/** @type {number} */ time) => LEFT + ((time - start) / span) * (width - LEFT - RIGHT);
    const parts = [];
    let bottom = 0;
    for (const panel of panels) {
      parts.push(svgElement("text", { class: "title", x: 0, y: bottom + TITLE - 11 }, panel.name + (panel.unit ? ` (${panel.unit})` : "")));
      bottom += TITLE + panel.height;
      parts.push(...this.#panel(panel, highest(panel.read) || 1, bottom, x, width));
    }
    const step = roundStep(span, width / 80);
    for (let tick = Math.ceil(start / step); tick * step <= start + span * 1.005; tick++) {
      const place = { x: Math.min(x(tick * step), width - 14), y: bottom + 16, "text-anchor": "middle" };
      parts.push(svgElement("text", place, `${short(tick * step)} s`));
    }
    this.#svg.setAttribute("viewBox", `0 0 ${width} ${bottom + BOTTOM}`);
    this.#svg.replaceChildren(...parts);
  }

  /** @param {Panel} panel @param {number} highest @param {number} bottom @param {(time: number) => number} x @param {number} width */
  #panel({ height, read }, highest, bottom, x, width) {
    const step = roundStep(highest, height > 100 ? 5 : 1);
    const ticks = Math.ceil(highest / step);
    const y = (/** @type {number} */ value) => bottom - (value / (ticks * step)) * height;
    const parts = [];
    for (let tick = 0; tick <= ticks; tick++) {
      const level = y(tick * step);
      parts.push(svgElement("line", { x1: LEFT, x2: width - RIGHT, y1: level, y2: level }));
      parts.push(svgElement("text", { x: LEFT - 6, y: level + 4, "text-anchor": "end" }, short(tick * step)));
    }
    for (const direction of DIRECTIONS) {
      // A level step is all that is known of an interval.
      const points = this.#steps[direction].flatMap(({ from, to, interval }) => {
        const value = read(interval);
        return value == null ? [] : [[x(from), y(value)], [x(to), y(value)]];
      });
      if (points.length === 0) continue;
      const area = [[points[0][0], bottom], ...points, [points[points.length - 1][0], bottom]];
      parts.push(svgElement("polygon", { class: direction, points: area.join(" ") }));
      parts.push(svgElement("polyline", { class: direction, points: points.join(" ") }));
    }
    return parts;
  }
}
