// @ts-check
// A test's large figures, and its rate, delay and loss over a shared time axis.

import { element } from "./page.js";

/**
 * @typedef {"up" | "down" | "requests"} Series
 * @typedef {{series: Series, figure: string | null, extent: string, details: string}} Reading
 * @typedef {Record<string, number | null>} Values
 * @typedef {{from: number, to: number, values: Values}} Step
 * @typedef {{key: string, name: string, unit?: string, size: number, height: number}} Panel
 */

/** @type {Record<Series, string>} */
export const SERIES = { up: "↑ Up", down: "↓ Down", requests: "⇄ Requests" };
const MAX_STEPS = 600;
const [LEFT, RIGHT, TITLE, BOTTOM] = [46, 10, 33, 20];

/** @type {Panel[]} */
const DETAILS = [
  { key: "transactions_per_second", name: "Transactions a second", size: 1, height: 110 },
  { key: "round_trip_seconds", name: "Round trip", unit: "ms", size: 1e-3, height: 44 },
  { key: "retransmits", name: "Retransmits", size: 1, height: 44 },
  { key: "jitter_seconds", name: "Jitter", unit: "ms", size: 1e-3, height: 44 },
  { key: "loss_percent", name: "Loss", unit: "%", size: 1, height: 44 },
];

/** @param {number} highest In bit/s. @returns {Panel} */
function ratePanel(highest) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, highest || 1e6)) / 3));
  return { key: "bits_per_second", name: "Rate", unit: `${["", "k", "M", "G", "T"][power]}bit/s`, size: 1000 ** power, height: 150 };
}

/** @param {HTMLElement} place @param {Reading[]} readings */
export function showReadings(place, readings) {
  const tile = (/** @type {Reading} */ { series, figure, extent, details }) => {
    const [, number, unit] = /^([\d.,]*\d|–)(.*)/.exec(figure ?? "–") ?? ["", figure ?? "", ""];
    return element(
      "div",
      { className: series },
      element("p", {}, element("b", {}, SERIES[series]), element("small", {}, ` ${extent}`)),
      element("p", {}, element("span", { className: "figure" }, number), element("span", { className: "unit" }, unit)),
      element("small", { className: figure ? "" : "problem" }, details),
    );
  };
  place.replaceChildren(...Object.keys(SERIES).flatMap((name) => readings.filter(({ series }) => series === name).map(tile)));
}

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
  /** @type {Map<Series, Step[]>} */
  #steps = new Map();
  #phaseStart = 0;
  #plannedEnd = 0;
  #drawPending = false;
  #svg = svgElement("svg", { class: "chart", role: "img", "aria-label": "Rate, delay and loss over time" });

  /** @param {HTMLElement} place */
  constructor(place) {
    this.place = place;
    place.append(this.#svg);
    new ResizeObserver(() => this.#drawSoon()).observe(place);
  }

  clear() {
    this.#steps.clear();
    this.beginPhase(0);
  }

  /** What is added from now on follows what is there. @param {number} plannedSeconds */
  beginPhase(plannedSeconds) {
    this.#phaseStart = this.#end();
    this.#plannedEnd = this.#phaseStart + plannedSeconds;
    this.#drawSoon();
  }

  /** @param {Series} series @param {number} seconds @param {Values} values */
  add(series, seconds, values) {
    const steps = this.#steps.get(series) ?? [];
    const from = Math.max(this.#phaseStart, steps.at(-1)?.to ?? 0);
    this.#steps.set(series, [...steps.slice(1 - MAX_STEPS), { from, to: from + seconds, values }]);
    this.#drawSoon();
  }

  #end() {
    return Math.max(0, ...[...this.#steps.values()].map((steps) => steps.at(-1)?.to ?? 0));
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
    const all = [...this.#steps.values()].flat();
    const highest = (/** @type {string} */ key) => all.reduce((top, step) => Math.max(top, step.values[key] ?? 0), 0);
    const rate = ratePanel(highest("bits_per_second"));
    const panels = all.length ? [rate, ...DETAILS].filter(({ key }) => all.some((step) => step.values[key] != null)) : [rate];
    const start = all.reduce((first, step) => Math.min(first, step.from), this.#end());
    const span = Math.max(this.#end(), this.#plannedEnd) - start || 10;
    const x = (/** @type {number} */ time) => LEFT + ((time - start) / span) * (width - LEFT - RIGHT);
    const parts = [];
    let bottom = 0;
    for (const panel of panels) {
      parts.push(svgElement("text", { class: "title", x: 0, y: bottom + TITLE - 11 }, panel.name + (panel.unit ? ` (${panel.unit})` : "")));
      bottom += TITLE + panel.height;
      parts.push(...this.#panel(panel, highest(panel.key) / panel.size || 1, bottom, x, width));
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
  #panel({ key, size, height }, highest, bottom, x, width) {
    const step = roundStep(highest, height > 100 ? 5 : 1);
    const ticks = Math.ceil(highest / step);
    const y = (/** @type {number} */ value) => bottom - (value / (ticks * step)) * height;
    const parts = [];
    for (let tick = 0; tick <= ticks; tick++) {
      const level = y(tick * step);
      parts.push(svgElement("line", { x1: LEFT, x2: width - RIGHT, y1: level, y2: level }));
      parts.push(svgElement("text", { x: LEFT - 6, y: level + 4, "text-anchor": "end" }, short(tick * step)));
    }
    for (const [series, steps] of this.#steps) {
      // A level step is all that is known of an interval.
      const points = steps.flatMap(({ from, to, values }) => {
        const value = values[key];
        return value == null ? [] : [[x(from), y(value / size)], [x(to), y(value / size)]];
      });
      if (points.length === 0) continue;
      const area = [[points[0][0], bottom], ...points, [points[points.length - 1][0], bottom]];
      parts.push(svgElement("polygon", { class: series, points: area.join(" ") }));
      parts.push(svgElement("polyline", { class: series, points: points.join(" ") }));
    }
    return parts;
  }
}
