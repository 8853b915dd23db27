// @ts-check
// What every part of the page needs: elements, the API, and figures in words.

const token = new URLSearchParams(location.search).get("token");

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A new element. Strings among its children stay text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties);
  node.append(...children);
  return node;
}

/** @param {string} call @param {Record<string, string>} query */
export function apiUrl(call, query = {}) {
  return `/api/${call}?${new URLSearchParams(token ? { ...query, token } : query)}`;
}

export const UNREACHABLE = "goodput does not answer. Is 'goodput ui' still running?";

/** Throws the server's words for a refusal. @param {string} url @param {RequestInit} [options] */
async function fetchJson(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response.json();
}

/** @param {string} call @param {Record<string, string>} [query] */
export function get(call, query) {
  return fetchJson(apiUrl(call, query));
}

/** @param {string} call @param {object} body */
export function post(call, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return fetchJson(apiUrl(call), { method: "POST", headers, body: JSON.stringify(body) });
}

/** Does `work`, and shows in the element `id` why it failed. @param {string} id @param {() => unknown} work */
export async function showErrors(id, work) {
  byId(id).textContent = "";
  try {
    await work();
  } catch (error) {
    byId(id).textContent = error instanceof Error ? error.message : String(error);
  }
}

/** The unit that suits a rate, and its size in bit/s. @param {number} bitsPerSecond */
export function rateUnit(bitsPerSecond) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bitsPerSecond / 0.9995)) / 3));
  return { name: `${["", "k", "M", "G", "T"][power]}bit/s`, size: 1000 ** power };
}

/** The number and the unit. @param {number} bitsPerSecond */
export function rate(bitsPerSecond) {
  const { name, size } = rateUnit(bitsPerSecond);
  return [bitsPerSecond ? (bitsPerSecond / size).toPrecision(3) : "0", name];
}

/** Shows a command line that breaks only between words. @param {string} id @param {string} line */
export function showLine(id, line) {
  const parts = line.split(/( +)/).filter(Boolean);
  byId(id).replaceChildren(...parts.map((part) => (part.trim() ? element("span", { className: "word" }, part) : part)));
}

/** Shows a report as part of the card around it. @param {string} id @param {string} url */
export function showReport(id, url) {
  const frame = /** @type {HTMLIFrameElement} */ (byId(id));
  frame.onload = () => {
    const report = frame.contentDocument;
    if (!report) return;
    report.querySelectorAll("body > h1, body > .facts").forEach((part) => part.remove());
    report.querySelector("h2")?.style.setProperty("margin", "0.5rem 0 0");
    Object.assign(report.body.style, { padding: "0", margin: "0", maxWidth: "none", background: "none" });
    report.querySelectorAll(".gp .bg").forEach((backdrop) => backdrop.remove());
    const fit = () => (frame.style.height = `${report.documentElement.offsetHeight + 2}px`);
    new ResizeObserver(fit).observe(report.documentElement);
    fit();
  };
  // Unlike setting `src`, this leaves the browser's Back button alone.
  frame.contentWindow?.location.replace(url);
}
