// @ts-check
// The controls of a form, built from the flags that the server offers for a command.

import { byId, capital, element } from "./page.js";

/** @typedef {{name: string, value: string | null, optional: boolean, repeats: boolean, heading: string | null, help: string}} Field */

export const DIRECTION_FLAGS = ["up", "down", "both", "duplex"];
/** The fields that are always in sight, each with an example. @type {Record<string, string>} */
const BASIC = {
  time: "10s", vary: "streams=1,2,4", app: "sftp://me@nas", streams: "4", rate: "100M", "max-rate": "200M", budget: "200k",
  repeat: "3", label: "", udp: "", rr: "",
};
/** @type {Record<string, string>} */
const TITLES = { udp: "UDP", rr: "Round trips", ssh: "SSH" };
/** The flags that a secret is for. @type {Record<string, string>} */
const SECRETS = { username: "password", from: "token", via: "token" };

/** @param {Field} field @param {boolean} isBasic @param {boolean} hasHint */
function labelled({ name, value, optional, repeats, help }, isBasic, hasHint) {
  const title = isBasic ? (TITLES[name] ?? capital(name).replace("-", " ")) : `--${name}`;
  const hint = hasHint ? element("small", {}, help + (repeats ? " (one to a line)" : "")) : "";
  const properties = { name, placeholder: name in BASIC ? BASIC[name] && `e.g. ${BASIC[name]}` : value, autocapitalize: "off", spellcheck: false };
  if (!value || optional) {
    const text = value && !isBasic ? element("input", { ...properties, name: `${name}=`, ariaLabel: `--${name}: ${value}` }) : "";
    return element("label", { title: help, className: "switch" }, element("input", { name, type: "checkbox" }), title, text, hint);
  }
  const control = repeats ? element("textarea", { ...properties, rows: 2 }) : element("input", properties);
  return element("label", { title: help, className: repeats || name === "app" ? "whole" : "" }, title, control, hint);
}

/** @param {string} name @param {string} use */
function secret(name, use) {
  const control = element("input", { name, type: "password", autocomplete: "off" });
  return element("label", {}, capital(name), control, element("small", {}, `For ${use}; never shown or stored`));
}

/** @param {Field[]} offered */
function direction(offered) {
  const ways = offered.filter(({ name }) => DIRECTION_FLAGS.includes(name));
  const options = ways.map(({ name, help }) => element("option", { value: name, title: help }, capital(name)));
  const select = element("select", { name: "way" }, element("option", { value: "" }, "Default"), ...options);
  return ways.length ? [element("label", {}, "Direction", select)] : [];
}

/** @param {string} command @param {Field[]} offered */
export function buildFields(command, offered) {
  const [isServer, isMesh, order] = [command === "serve", command === "mesh", [...Object.keys(BASIC), "ssh"]];
  const isBasic = (/** @type {Field} */ { name }) => (name in BASIC && !(command === "capacity" && name === "udp")) || isServer || (isMesh && name === "ssh");
  const basic = offered.filter(isBasic).sort((one, other) => order.indexOf(one.name) - order.indexOf(other.name));
  const token = isMesh ? [secret("token", "the hosts' servers")] : [];
  byId("basic").replaceChildren(...token, ...direction(offered), ...basic.map((field) => labelled(field, true, isServer)));
  /** @type {Map<string, HTMLElement>} */
  const groups = new Map();
  for (const field of offered.filter((each) => !isBasic(each) && ![...DIRECTION_FLAGS, "direction"].includes(each.name))) {
    const [heading, name] = [field.heading ?? capital(command), SECRETS[field.name]];
    const group = groups.get(heading) ?? element("div", { className: "fields" });
    groups.set(heading, group);
    group.append(labelled(field, false, true));
    if (name === "password") group.append(secret(name, "--username or a URL's user"));
    if (name === "token" && !isMesh) group.append(secret(name, `--${field.name}`));
  }
  byId("groups").replaceChildren(...[...groups].flatMap(([heading, group]) => [element("h3", {}, heading), group]));
  byId("more").hidden = groups.size === 0;
}
