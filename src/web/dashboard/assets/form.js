// @ts-check
// The form: what was typed for each command, and what is wrong with it.

import { DIRECTION_FLAGS, buildFields } from "./fields.js";
import { Refusal, byId, capital, element, get, post, showErrors, showLine } from "./page.js";

/**
 * @typedef {{name: string, about: string, targets: "one" | "several" | null}} Command
 * @typedef {{command: string, targets: string[], options: string[][]}} Job
 * @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control
 */

/** @type {Record<string, string>} */
const EXAMPLES = { test: "nas, iperf2://router, sftp://me@nas", compare: "nas ftp://nas/big", watch: "router nas", mesh: "node1 node2 node3" };
/** Fields that mean something else in one command. The others keep their text from one to the next. @type {Record<string, string[]>} */
const OWN = { watch: ["time"], mesh: ["targets", "from", "ssh", "ssh="] };

const form = /** @type {HTMLFormElement} */ (byId("form"));
const targets = /** @type {HTMLInputElement} */ (byId("targets"));
/** @type {Record<string, import("./fields.js").Field[]>} */
let fields = {};
/** @type {Command[]} */
let commands = [];
/** @type {Command} */
let command;
/** A ticked switch holds "on". @type {Map<string, string>} */
const typed = new Map(JSON.parse(sessionStorage.getItem("typed") ?? "[]"));
let checks = 0;

const controls = () => /** @type {Control[]} */ ([...form.querySelectorAll("[name]:not([type=radio])")]);
const key = (/** @type {string} */ name) => (command.name === "serve" || OWN[command.name]?.includes(name) ? `${command.name} ${name}` : name);
const valueOf = (/** @type {Control} */ control) => (control.type === "checkbox" && !control.matches(":checked") ? "" : control.value);

/** @param {string} name @param {Job} [job] In place of what was typed. */
function build(name, job) {
  command = commands.find((each) => each.name === name) ?? command;
  buildFields(name, fields[name]);
  byId("about").textContent = `${command.about}.`;
  byId("where").hidden = !command.targets;
  byId("targets-name").textContent = command.targets === "several" ? "Targets, with spaces between" : "Target";
  targets.placeholder = EXAMPLES[name] ?? "nas";
  /** @type {HTMLInputElement} */ (byId(`command-${name}`)).checked = true;
  for (const control of controls()) {
    if (job && control.type !== "password") typed.set(key(control.name), givenFor(control, job));
    const text = typed.get(key(control.name)) ?? "";
    Object.assign(control, control.type === "checkbox" ? { checked: text !== "" } : { value: text });
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0) control.value = "";
  }
  check();
}

/** @param {Control} control @param {Job} job */
function givenFor({ name, type }, job) {
  if (name === "targets") return job.targets.join(" ");
  if (name === "way") return job.options.find(([flag]) => DIRECTION_FLAGS.includes(flag))?.[0] ?? "";
  const given = job.options.filter(([flag]) => flag === name.replace(/=$/, ""));
  return given.map(([, value]) => (type === "checkbox" ? "on" : value)).join("\n");
}

/** The job, with its secrets. */
function read() {
  const values = new Map(controls().map((control) => [control.name, valueOf(control)]));
  const options = controls().flatMap(({ name, type }) => {
    const [text, beside] = [values.get(name) ?? "", values.get(`${name}=`)?.trim() ?? ""];
    if (name === "targets" || type === "password" || name.endsWith("=")) return [];
    if (type === "checkbox") return text || beside ? [[name, beside]] : [];
    const lines = text.split("\n").map((line) => line.trim()).filter(Boolean);
    return lines.map((line) => (name === "way" ? [line, ""] : [name, line]));
  });
  const named = !command.targets ? [] : command.targets === "several" ? targets.value.split(/\s+/) : [targets.value.trim()];
  const [password, token] = ["password", "token"].map((name) => values.get(name) || undefined);
  return { command: command.name, targets: named.filter(Boolean), options, password, token };
}

/** Shows what is wrong beside its field, in place of the last. Gives that field. @param {unknown} error */
function showRefusal(error) {
  const field = error instanceof Refusal ? error.field : null;
  const control = controls().find(({ name }) => name === (DIRECTION_FLAGS.includes(field ?? "") ? "way" : field));
  for (const each of controls()) {
    each.ariaInvalid = each === control ? "true" : null;
    each.toggleAttribute("aria-describedby", false);
  }
  const message = byId("form-error");
  message.textContent = error instanceof Error ? error.message.replace(`--${field}: `, "") : "";
  (control?.closest("label") ?? byId("line")).after(message);
  control?.setAttribute("aria-describedby", message.id);
  control?.closest("details")?.toggleAttribute("open", true);
  return control;
}

/** Shows the command line, or what is wrong. Only the newest check is shown. */
async function check() {
  const set = controls().filter((control) => control.closest("details") && control.type !== "password" && valueOf(control).trim());
  byId("more-set").textContent = set.length ? ` (${[...new Set(set.map(({ name }) => `--${name.replace("=", "")}`))].join(", ")})` : "";
  // For a reload, without anything that may hold a secret: a URL can, before its host or in its query.
  const kept = [...typed].filter(([name, text]) => !/password|token/.test(name) && !/:[^/]*@|[?#]/.test(text));
  sessionStorage.setItem("typed", JSON.stringify(kept));
  sessionStorage.setItem("command", command.name);
  const [job, number] = [read(), ++checks];
  const isBlank = command.targets && job.targets.length === 0;
  const checked = isBlank ? {} : await post("check", job).catch((error) => ({ error }));
  if (number !== checks) return;
  showLine("line", checked.line ?? "");
  showRefusal(checked.error);
}

async function start() {
  checks++;
  try {
    showLine("line", (await post("start", read())).line);
    showRefusal(null);
    byId("live").scrollIntoView({ block: "nearest" });
  } catch (error) {
    const control = showRefusal(error);
    control?.focus({ preventScroll: true });
    (control ?? byId("form-error")).scrollIntoView({ block: "center" });
  }
}

async function findServers() {
  byId("found").replaceChildren(element("small", {}, "Looking…"));
  /** @type {{name: string, target: string}[]} */
  const servers = await get("servers").finally(() => byId("found").replaceChildren());
  const buttons = servers.map(({ name, target }) => {
    const onclick = () => {
      targets.value = command.targets === "several" ? `${targets.value} ${target}`.trim() : target;
      targets.dispatchEvent(new Event("input", { bubbles: true }));
    };
    return element("button", { type: "button", className: "plain", title: target, onclick }, name);
  });
  const none = element("small", {}, "None found. A server must run 'goodput serve --announce'.");
  byId("found").replaceChildren(...(buttons.length ? buttons : [none]));
}

/** @param {string} name @param {Job} [job] */
function choose(name, job) {
  // The message would go with the field that it stands beside.
  showRefusal(null);
  build(name, job);
}

/** @param {Job} job */
export function fill(job) {
  choose(job.command, job);
}

/** In a new tab, puts the current job into the form. @param {Job} job */
export function restore(job) {
  if (typed.size === 0 && job.command in fields) fill(job);
}

export async function setUpForm() {
  [commands, fields] = await Promise.all([get("commands"), get("fields")]);
  for (const { name } of commands) {
    const radio = element("input", { type: "radio", name: "command", id: `command-${name}`, onchange: () => choose(name) });
    byId("commands").append(element("label", {}, radio, capital(name)));
  }
  let [timer, isStarting] = [0, false];
  form.oninput = ({ target }) => {
    const control = /** @type {Control} */ (target);
    if (control.type === "radio") return;
    typed.set(key(control.name), valueOf(control));
    clearTimeout(timer);
    timer = setTimeout(check, 400);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isStarting || byId("start").ariaDisabled === "true") return;
    clearTimeout(timer);
    isStarting = true;
    await start();
    // Until the job's first event has disabled the button.
    setTimeout(() => (isStarting = false), 400);
  };
  byId("find").onclick = () => showErrors("form-error", findServers);
  const last = sessionStorage.getItem("command") ?? "";
  choose(last in fields ? last : "test");
}
