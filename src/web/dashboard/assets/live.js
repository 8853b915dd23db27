// @ts-check
// Follows the current job. The server replays it from its start, so a reload loses nothing.

import { Chart, SERIES, showReadings } from "./chart.js";
import { restore } from "./form.js";
import { apiUrl, byId, element, fileName, get, post, showErrors, showLine, showReport, sleep } from "./page.js";

/** @typedef {import("./chart.js").Reading} Reading */

const MAX_LOG_LINES = 20_000;
const WITHOUT_CHART = ["diagnose", "capacity", "watch", "mesh"];

const chart = new Chart(byId("chart"));
const log = byId("log");
const progress = /** @type {HTMLProgressElement} */ (byId("progress"));
/** @type {Map<string, Reading>} */
const readings = new Map();
/** A server's running tests. @type {Map<number, {name: string, readings: Map<string, Reading>}>} */
const clients = new Map();
let [runId, isStudy, isRunning, hasFailedCheck] = ["", false, false, false];
/** What downloads are named by. @type {string[]} */
let names = [];
/** Lines not yet shown, so that a replay lays the log out once. @type {string[]} */
let pending = [];

/** @param {string} state @param {boolean} running */
function setState(state, running) {
  isRunning = running;
  byId("state").textContent = byId("bar-state").textContent = state;
  // Unlike `disabled`, this keeps the keyboard's place.
  byId("start").ariaDisabled = String(running);
  byId("stop").ariaDisabled = String(!running);
  document.body.classList.toggle("running", running);
  if (!running) progress.hidden = true;
}

/** @param {string} text @param {number} [done] @param {number} [total] */
function setStep(text, done, total) {
  byId("step").textContent = text;
  if (done != null && total) Object.assign(progress, { hidden: false, value: done / total });
}

function render() {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  log.append(...pending.splice(0));
  while (log.childNodes.length > MAX_LOG_LINES) log.firstChild?.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
  showReadings(byId("readings"), [...readings.values()]);
  const rows = [...clients.values()].map((client) => {
    const figure = (/** @type {Reading} */ { series, figure, details }) => element("span", { className: series }, `${SERIES[series]} ${figure ?? details}`);
    return element("li", {}, element("span", {}, client.name), element("span", { className: "rates" }, ...[...client.readings.values()].map(figure)));
  });
  byId("clients").replaceChildren(...rows);
}

function clear() {
  for (const id of ["job-line", "step", "failure", "warnings", "log", "readings", "clients"]) byId(id).replaceChildren();
  [chart, readings, clients].forEach((each) => each.clear());
}

/** @type {Record<string, (data: any) => void>} */
const EVENTS = {
  job(job) {
    clear();
    [runId, isStudy, hasFailedCheck, pending] = ["", false, false, [`$ ${job.line}\n`]];
    names = [job.command, ...job.targets.slice(0, 2), new Date().toLocaleDateString("sv")];
    setState(job.command === "serve" ? "Serving" : "Running", true);
    progress.hidden = !WITHOUT_CHART.includes(job.command);
    progress.removeAttribute("value");
    showLine("job-line", job.line);
    byId("chart").hidden = WITHOUT_CHART.includes(job.command);
    byId("save-log").toggleAttribute("disabled", false);
    restore(job);
  },
  started({ id, plan }) {
    if (id !== runId) [chart, readings].forEach((each) => each.clear());
    if (!isStudy && names[0] !== "serve") setStep("");
    runId = id;
    chart.beginPhase((plan.time_seconds ?? 0) + plan.omit_seconds);
  },
  interval({ start, end, page: { reading, plotted } }) {
    chart.add(reading.series, end - start, plotted);
    readings.set(reading.series, reading);
  },
  stalled: ({ page }) => readings.set(page.series, page),
  result({ page }) {
    readings.clear();
    page.forEach((/** @type {Reading} */ reading) => readings.set(reading.series, reading));
    chart.beginPhase(0);
  },
  progress({ done, total, seconds_left: left }) {
    isStudy = true;
    setStep(`Run ${done + 1} of ${total}${left == null ? "" : `, about ${Math.ceil(left)} s left`}`, done, total);
  },
  step: ({ text, done, total }) => setStep(text, done, total),
  client({ number, name, reading, has_ended: hasEnded }) {
    const client = clients.get(number) ?? { name, readings: new Map() };
    if (reading) client.readings.set(reading.series, reading);
    if (hasEnded) clients.delete(number);
    else clients.set(number, client);
  },
  warning: ({ text }) => byId("warnings").append(element("p", { className: "error" }, text)),
  "check-failed": () => (hasFailedCheck = true),
  log: ({ text }) => pending.push(`${text}\n`),
  done({ error, stopped }) {
    setState(stopped ? "Stopped" : error ? "Failed" : hasFailedCheck ? "Finished, but a check failed" : "Finished", false);
    byId("failure").textContent = error ?? "";
    if (isStudy || names[0] === "serve") setStep("");
    // One run's figures are not the study's.
    if (isStudy) readings.clear();
    clients.clear();
  },
};

/** They have the finished plots, with what only the far end knew. @param {boolean} hasAny */
async function showFindings(hasAny) {
  const html = hasAny ? (await get("page/findings")).html : "";
  showReport("findings-report", html);
  byId("findings").hidden = !html;
  if (html) byId("chart").hidden = true;
  Object.assign(byId("findings-download"), { href: apiUrl("page/report"), download: fileName(names, "html") });
}

function saveLog() {
  const href = URL.createObjectURL(new Blob([log.textContent ?? ""], { type: "text/plain" }));
  element("a", { href, download: fileName(names, "txt") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function follow() {
  byId("stop").onclick = () => {
    if (!isRunning) return;
    setState("Stopping", true);
    showErrors("failure", () => post("stop"));
  };
  byId("save-log").onclick = saveLog;
  let seen = { instance: "", last: 0, findings: 0 };
  const poll = async () => {
    const news = await get("page/events", { after: String(seen.last) });
    if (news.instance !== seen.instance) {
      setState("Ready", false);
      clear();
      if (seen.last > 0) return (seen = { instance: "", last: 0, findings: -1 });
    }
    for (const [name, data] of news.events) EVENTS[name]?.(data);
    if (news.events.length > 0) render();
    const hasNewFindings = news.findings !== seen.findings;
    seen = news;
    if (hasNewFindings) await showFindings(news.findings > 0).catch((error) => EVENTS.warning({ text: error.message }));
  };
  for (;;) {
    const began = performance.now();
    const error = await poll().then(() => "", (cause) => cause.message);
    byId("connection-error").textContent = error;
    if (error) {
      setState("Not connected", false);
      seen = { instance: "", last: 0, findings: -1 };
    }
    // Large findings take the host's time, which a test needs.
    await sleep(Math.max(document.hidden || error ? 2000 : 250, Math.min(5000, 4 * (performance.now() - began))));
  }
}
