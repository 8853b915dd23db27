// @ts-check
// What every part of the page needs: elements and the API.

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

/** The server's words, and the field of the form that they are about. */
export class Refusal extends Error {
  /** @param {string} message @param {string | null} field */
  constructor(message, field = null) {
    super(message);
    this.field = field;
  }
}

/** @param {string} url @param {RequestInit} [options] */
async function fetchJson(url, options) {
  const unreachable = () => Promise.reject(new Refusal("goodput does not answer. Is 'goodput ui' still running?"));
  const response = await fetch(url, options).catch(unreachable);
  const answer = await response.json().catch(unreachable);
  if (!response.ok) throw new Refusal(answer.error, answer.field);
  return answer;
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

/** @param {number} millis */
export const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/** @param {string} word */
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** A name for a download that tells what it holds. @param {string[]} parts @param {string} ending */
export function fileName(parts, ending) {
  const words = ["goodput", ...parts].join(" ").replace(/\w+:\/\//g, "").match(/[\p{L}\p{N}.]+/gu) ?? [];
  return `${words.join("-").slice(0, 100)}.${ending}`;
}

/** Shows a command line that breaks only between words. @param {string} id @param {string} line */
export function showLine(id, line) {
  const parts = line.split(/( +)/).filter(Boolean);
  byId(id).replaceChildren(...parts.map((part) => (part.trim() ? element("span", { className: "word" }, part) : part)));
}

/** Shows sections of a report, in which the server has escaped all text. @param {string} id @param {string} html */
export function showReport(id, html) {
  byId(id).innerHTML = html;
}
