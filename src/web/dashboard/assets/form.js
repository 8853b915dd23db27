// @ts-check
// The form, built from the flags that the server offers for each command.

import { showErrors, byId, element, get, post, showLine } from "./page.js";

/**
 * @typedef {{name: string, value: string | null, repeats: boolean, heading: string | null, help: string}} Field
 * @typedef {{command: string, targets: string[], options: string[][]}} Job
 * @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control
 */

/** @type {Record<string, {about: string, targets?: string}>} */
const COMMANDS = {
  test: { about: "Measure the path to a test server or a file server.", targets: "nas, iperf2://router, sftp://me@nas" },
  diagnose: { about: "Find what limits the path. It takes about half a minute.", targets: "nas" },
  sweep: { about: "Vary settings, and name the best and the cheapest.", targets: "nas" },
  compare: { about: "Measure targets in turn, and tell differences from payload.", targets: "nas ftp://nas/big" },
  serve: { about: "Be the server for iperf3, iperf2, nuttcp and goodput clients." },
};
const DIRECTION_FLAGS = ["up", "down", "both", "duplex"];
/** The fields that are always in sight, each with an example. @type {Record<string, string>} */
const BASIC = { time: "10s", vary: "streams=1,2,4", app: "sftp://me@nas", streams: "4", rate: "100M", repeat: "3", label: "", udp: "" };
const SECRETS = { username: "password", from: "token", via: "token" };

const form = /** @type {HTMLFormElement} */ (byId("form"));
const targets = /** @type {HTMLInputElement} */ (byId("targets"));
/** @type {Record<string, Field[]>} */
let fields = {};
let command = "test";
let isTouched = false;
let checks = 0;

const controls = () => /** @type {Control[]} */ ([...form.querySelectorAll(".fields [name]")]);
const isSwitch = (/** @type {Control} */ control) => control.type === "checkbox";
const capital = (/** @type {string} */ word) => word[0].toUpperCase() + word.slice(1);

/** @param {Field} field @param {boolean} isBasic */
function labelled({ name, value, repeats, help }, isBasic) {
  const title = !isBasic ? `--${name}` : name === "udp" ? "UDP" : capital(name).replace("-", " ");
  // Here a secret has a field of its own.
  help = help.replace(/; [^;]*GOODPUT_.*/, "");
  const hint = isBasic && command !== "serve" ? "" : element("small", {}, help + (repeats ? " (one to a line)" : ""));
  if (!value) return element("label", { title: help }, element("input", { name, type: "checkbox" }), title, hint);
  const placeholder = name in BASIC ? BASIC[name] && `e.g. ${BASIC[name]}` : value;
  const properties = { name, placeholder, autocapitalize: "off", spellcheck: false };
  const control = repeats ? element("textarea", { ...properties, rows: 2 }) : element("input", properties);
  return element("label", { title: help, className: repeats || name === "app" ? "whole" : "" }, title, control, hint);
}

/** @param {Field[]} offered */
function direction(offered) {
  const ways = offered.filter(({ name }) => DIRECTION_FLAGS.includes(name));
  const options = ways.map(({ name, help }) => element("option", { value: name, title: help }, capital(name)));
  const select = element("select", { name: "way" }, element("option", { value: "" }, "Default"), ...options);
  return ways.length ? [element("label", {}, "Direction", select)] : [];
}

/** @param {Job} job */
function build(job) {
  command = job.command;
  const offered = fields[command];
  const isBasic = (/** @type {Field} */ { name }) => name in BASIC || command === "serve";
  const order = Object.keys(BASIC);
  const basic = offered.filter(isBasic).sort((one, other) => order.indexOf(one.name) - order.indexOf(other.name));
  byId("basic").replaceChildren(...direction(offered), ...basic.map((field) => labelled(field, true)));
  /** @type {Map<string, HTMLElement>} */
  const groups = new Map();
  for (const field of offered.filter((each) => !isBasic(each) && ![...DIRECTION_FLAGS, "direction"].includes(each.name))) {
    const heading = field.heading ?? capital(command);
    const group = groups.get(heading) ?? element("div", { className: "fields" });
    groups.set(heading, group);
    group.append(labelled(field, false));
    const secret = Object.entries(SECRETS).find(([name]) => name === field.name)?.[1];
    const hint = element("small", {}, `For --${field.name}${secret === "password" ? " or a URL's user" : ""}; never shown or stored`);
    if (secret) group.append(element("label", {}, capital(secret), element("input", { id: secret, type: "password", autocomplete: "off" }), hint));
  }
  byId("groups").replaceChildren(...[...groups].flatMap(([heading, group]) => [element("h3", {}, heading), group]));
  byId("more").hidden = groups.size === 0;
  byId("about").textContent = COMMANDS[command].about;
  byId("where").hidden = !COMMANDS[command].targets;
  byId("targets-name").textContent = command === "compare" ? "Targets, with spaces between" : "Target";
  targets.placeholder = COMMANDS[command].targets ?? "";
  /** @type {HTMLInputElement} */ (byId(`command-${command}`)).checked = true;
  for (const control of controls()) {
    const given = job.options.filter(([name]) => (control.name === "way" ? DIRECTION_FLAGS.includes(name) : name === control.name));
    if (isSwitch(control)) Object.assign(control, { checked: given.length > 0 });
    else control.value = given.map(([name, value]) => (control.name === "way" ? name : value)).join("\n");
  }
  check();
}

/** @returns {Job} */
function read() {
  const options = controls().flatMap((control) => {
    if (isSwitch(control)) return "checked" in control && control.checked ? [[control.name, ""]] : [];
    const values = control.value.split("\n").map((line) => line.trim()).filter(Boolean);
    return values.map((value) => (control.name === "way" ? [value, ""] : [control.name, value]));
  });
  const typed = command === "serve" ? [] : ["sweep", "compare"].includes(command) ? targets.value.split(/\s+/) : [targets.value.trim()];
  return { command, targets: typed.filter(Boolean), options };
}

/** The secrets typed into the form. */
export function secrets() {
  const value = (/** @type {string} */ id) => /** @type {HTMLInputElement | null} */ (byId(id))?.value || undefined;
  return { password: value("password"), token: value("token") };
}

/** Shows the command line, or what is wrong. Only the newest check is shown. */
async function check() {
  const [job, number] = [read(), ++checks];
  const isBlank = command !== "serve" && job.targets.length === 0;
  const checked = isBlank ? {} : await post("check", { ...job, ...secrets() }).catch((error) => ({ error: error.message }));
  if (number !== checks) return;
  showLine("line", checked.line ?? "");
  byId("form-error").textContent = checked.error ?? "";
}

async function findServers() {
  byId("found").replaceChildren(element("small", {}, "Looking…"));
  /** @type {{name: string, target: string}[]} */
  const servers = await get("servers").finally(() => byId("found").replaceChildren());
  const buttons = servers.map(({ name, target }) => {
    const onclick = () => {
      targets.value = command === "compare" ? `${targets.value} ${target}`.trim() : target;
      isTouched = true;
      check();
    };
    return element("button", { type: "button", className: "plain", title: target, onclick }, name);
  });
  const none = element("small", {}, "None found. A server must run 'goodput serve --announce'.");
  byId("found").replaceChildren(...(buttons.length ? buttons : [none]));
}

/** After a reload, puts the current job back into the form. @param {Job} job */
export function restore(job) {
  if (isTouched || !(job.command in COMMANDS)) return;
  targets.value = job.targets.join(" ");
  build(job);
}

export async function setUpForm() {
  fields = await get("fields");
  for (const name of Object.keys(COMMANDS)) {
    // A server's --bind is not a client's.
    const onchange = () => build({ ...read(), ...([name, command].includes("serve") ? { options: [] } : {}), command: name });
    const radio = element("input", { type: "radio", name: "command", id: `command-${name}`, onchange });
    byId("commands").append(element("label", {}, radio, capital(name)));
  }
  let timer = 0;
  form.oninput = () => {
    isTouched = true;
    clearTimeout(timer);
    timer = setTimeout(check, 250);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    showErrors("form-error", async () => {
      await post("start", { ...read(), ...secrets() });
      byId("live").scrollIntoView({ block: "nearest" });
    });
  };
  byId("find").onclick = () => showErrors("form-error", findServers);
  build({ command, targets: [], options: [] });
}
