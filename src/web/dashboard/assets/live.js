// @ts-check
// Follows the current job. The server replays it from its start, so a reload loses nothing.

import { Chart, DIRECTIONS } from "./chart.js";
import { restore } from "./form.js";
import { UNREACHABLE, apiUrl, showErrors, byId, element, get, post, showLine, showReport } from "./page.js";

const MAX_LOG_LINES = 20_000;
const WITH_FINDINGS = ["diagnose", "sweep", "compare"];

const chart = new Chart(byId("chart"));
const log = byId("log");
const progress = /** @type {HTMLProgressElement} */ (byId("progress"));
let [command, runId, failedChecks] = ["", "", 0];
/** Lines not yet shown, so that a replay lays the log out once. @type {string[]} */
let pending = [];

/** @param {string} id @param {boolean} enabled */
const enable = (id, enabled) => byId(id).toggleAttribute("disabled", !enabled);

/** @param {string} state @param {boolean} isRunning */
function setState(state, isRunning) {
  byId("state").textContent = state;
  const [from, to] = isRunning ? ["start", "stop"] : ["stop", "start"];
  enable(to, true);
  // A disabled button would drop the keyboard's place.
  if (document.activeElement === byId(from)) byId(to).focus({ preventScroll: true });
  enable(from, false);
  progress.hidden = !isRunning || !WITH_FINDINGS.includes(command);
  byId("step").textContent = "";
}

function flushLog() {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  log.append(...pending.splice(0));
  while (log.childNodes.length > MAX_LOG_LINES) log.firstChild?.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/** @param {string} text */
function write(text) {
  if (pending.push(`${text}\n`) === 1) setTimeout(flushLog);
}

/** The far end's round trips and retransmits come only with the result. @param {string} id */
async function completeChart(id) {
  if (id !== runId) return;
  const { run } = await get("run", { id });
  if (id === runId && DIRECTIONS.some((direction) => run[direction]?.intervals.length)) chart.showRun(run);
}

/** @type {Record<string, (data: any) => void>} */
const EVENTS = {
  job(job) {
    [command, runId, failedChecks, pending] = [job.command, "", 0, []];
    setState(command === "serve" ? "Serving" : "Running", true);
    progress.removeAttribute("value");
    showLine("job-line", job.line);
    byId("failure").textContent = "";
    byId("findings").hidden = true;
    byId("chart").hidden = command === "diagnose";
    chart.clear();
    log.replaceChildren();
    write(`$ ${job.line}`);
    enable("save-log", true);
    restore(job);
  },
  started({ id, plan }) {
    if (id !== runId) chart.clear();
    runId = id;
    chart.beginPhase((plan.time_seconds ?? 0) + plan.omit_seconds);
  },
  interval(interval) {
    // The bytes of requests are no rate of the path.
    if (interval.transactions != null) return;
    chart.add(interval.direction, interval, true);
    chart.show(interval.direction, interval, interval.omitted ? "warming up" : "latest interval");
  },
  result(result) {
    const when = ["test", "rerun"].includes(command) ? "whole test" : "last test";
    DIRECTIONS.forEach((direction) => chart.show(direction, result[direction], when));
    failedChecks = result.checks.filter((/** @type {{passed: boolean}} */ check) => !check.passed).length;
    chart.beginPhase(0);
  },
  progress({ done, total, seconds_left: left }) {
    progress.value = done / total;
    byId("step").textContent = `Run ${done + 1} of ${total}${left == null ? "" : `, about ${Math.ceil(left)} s left`}`;
  },
  log: ({ text }) => write(text),
  done({ id, error, stopped }) {
    const hasFindings = WITH_FINDINGS.includes(command);
    const finished = failedChecks && !hasFindings ? "Finished, but a check failed" : "Finished";
    setState(stopped ? "Stopped" : error ? "Failed" : finished, false);
    byId("failure").textContent = error ?? "";
    if (!id) return;
    if (!hasFindings) return completeChart(id).catch((cause) => write(`Warning: ${cause.message}`));
    byId("findings").hidden = false;
    byId("chart").hidden = true;
    byId("findings-download").setAttribute("href", apiUrl("report", { id }));
    showReport("findings-frame", apiUrl("report", { id }));
  },
};

function saveLog() {
  const href = URL.createObjectURL(new Blob([log.textContent ?? ""], { type: "text/plain" }));
  element("a", { href, download: "goodput-log.txt" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function follow() {
  byId("stop").onclick = () => showErrors("failure", () => post("stop"));
  byId("save-log").onclick = saveLog;
  const source = new EventSource(apiUrl("events"));
  for (const [name, handle] of Object.entries(EVENTS)) {
    source.addEventListener(name, (event) => handle(JSON.parse(event.data)));
  }
  source.onopen = () => {
    byId("connection-error").textContent = "";
    setState("Ready", false);
  };
  source.onerror = () => {
    setState("Not connected", false);
    byId("connection-error").textContent = UNREACHABLE;
    // It was refused rather than cut off, and only a plain call can say why.
    if (source.readyState === EventSource.CLOSED) showErrors("connection-error", () => get("fields"));
  };
}
