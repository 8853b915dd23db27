// @ts-check
// The stored runs: a list to filter, and a viewer for a run, an overlay, a study or a trend.

import { Chart, DIRECTIONS } from "./chart.js";
import { secrets } from "./form.js";
import { apiUrl, showErrors, byId, element, get, post, rate, showReport } from "./page.js";

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} time
 * @property {string} target
 * @property {string | null} label
 * @property {string | null} study
 * @property {string} kind
 * @property {string} role
 * @property {string} transport
 * @property {string} outcome
 * @property {number | null} up_bits_per_second
 * @property {number | null} down_bits_per_second
 */

const filter = /** @type {HTMLFormElement} */ (byId("filter"));
const chart = new Chart(byId("stored-chart"));
let [listings, views] = [0, 0];

const selectedIds = () => [...byId("runs").querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
const query = () => Object.fromEntries([...new FormData(filter)].map(([name, value]) => [name, String(value)]));

/** @param {string} text @param {() => unknown} work */
function action(text, work) {
  return element("button", { className: "plain", onclick: () => showErrors("viewer-error", work) }, text);
}

/** @param {string} title @param {string} report Its address. @param {boolean} isFramed @param {HTMLElement[]} actions */
function view(title, report, isFramed, actions = []) {
  views++;
  const download = element("a", { className: "button plain", href: report, download: "goodput-report.html" }, "Download report");
  byId("viewer-title").textContent = title;
  byId("actions").replaceChildren(...actions, download);
  byId("stored").hidden = true;
  byId("viewer-frame").hidden = !isFramed;
  if (isFramed) showReport("viewer-frame", report);
  byId("viewer-title").focus();
}

/** @param {Entry} entry */
async function open(entry) {
  const { id, study, target } = entry;
  const title = entry.label ? `${entry.label}: ${target}` : target;
  if (entry.kind !== "run") return view(title, apiUrl("report", { id }), true);
  const actions = [action("Trend", () => view(`Trend of ${target}`, apiUrl("trend", { ...query(), target }), true))];
  const rerun = () => post("start", { command: "rerun", id, ...secrets() }).then(() => (location.hash = "run"));
  if (entry.role === "client") actions.unshift(action("Run again", rerun));
  if (study) actions.push(action("Whole study", () => view(`Study ${study}`, apiUrl("report", { id: study }), true)));
  view(title, apiUrl("report", { id }), false, actions);
  const number = views;
  const { run, summary } = await get("run", { id });
  if (number !== views) return;
  chart.showRun(run);
  const warnings = run.warnings.map((/** @type {{message: string}} */ { message }) => `Warning: ${message}`);
  byId("summary").textContent = [`Run ${id}`, summary, ...warnings].filter(Boolean).join("\n");
  byId("viewer-error").textContent = run.error ?? "";
  byId("stored").hidden = false;
}

/** @param {Entry} entry */
function row(entry) {
  const time = new Date(entry.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const usual = ["run", "client", "tcp", "complete"];
  const notes = [entry.kind, entry.role, entry.transport, entry.outcome].filter((note) => !usual.includes(note));
  const rates = DIRECTIONS.flatMap((direction) => {
    const figure = entry[`${direction}_bits_per_second`];
    return figure == null ? [] : [element("span", { className: direction }, `${direction === "up" ? "↑" : "↓"} ${rate(figure).join(" ")}`)];
  });
  const facts = [entry.label && entry.target, time, entry.study && "study", ...notes.map((note) => note.replace("-", " "))];
  const button = element(
    "button",
    {},
    element("span", {}, entry.label ?? entry.target),
    element("span", { className: "rates" }, ...rates),
    element("small", {}, facts.filter(Boolean).join(" · ")),
  );
  button.onclick = () => {
    byId("runs").querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.ariaCurrent = "true";
    showErrors("viewer-error", () => open(entry));
  };
  const ariaLabel = `Overlay the run of ${time} to ${entry.target}`;
  return element("li", {}, element("input", { type: "checkbox", value: entry.id, disabled: entry.kind !== "run", ariaLabel }), button);
}

const allowOverlay = () => byId("overlay").toggleAttribute("disabled", selectedIds().length < 2);

export function listRuns() {
  return showErrors("history-error", async () => {
    const number = ++listings;
    const { runs, matching } = await get("history", query());
    if (number !== listings) return;
    const all = matching === 0 ? "No stored run matches." : `${matching} ${matching === 1 ? "run" : "runs"}`;
    byId("count").textContent = runs.length < matching ? `The newest ${runs.length} of ${all}` : all;
    byId("runs").replaceChildren(...runs.map(row));
    allowOverlay();
  });
}

filter.addEventListener("submit", (event) => {
  event.preventDefault();
  listRuns();
});
byId("runs").onchange = allowOverlay;
byId("overlay").onclick = () => showErrors("viewer-error", () => view("Overlay", apiUrl("report", { id: selectedIds().join() }), true));
