// @ts-check
// Shows one stored result, an overlay or a trend, with what can be done to it.

import { showReadings } from "./chart.js";
import { fill } from "./form.js";
import { apiUrl, byId, element, fileName, get, post, showErrors, showReport } from "./page.js";

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} title
 * @property {string} time
 * @property {string[]} facts
 * @property {string | null} up
 * @property {string | null} down
 * @property {boolean} has_problem
 * @property {string | null} label
 * @property {Record<string, string>} tags
 * @property {Row[] | null} members
 *
 * @typedef {object} List What the viewer asks of the list.
 * @property {(changes: Record<string, string>) => void} go
 * @property {(ids: string[], what: string) => Promise<void>} remove
 * @property {() => unknown} refresh
 */

const editor = /** @type {HTMLFormElement} */ (byId("editor"));
const [label, tags] = /** @type {HTMLInputElement[]} */ ([...editor.querySelectorAll("[name]")]);
let views = 0;
/** Those of the open result, as it was drawn. */
let facts = "";

/** Whether the open result has changed since, as one that was running does. @param {Row} row */
export const isStale = (row) => editor.hidden && facts !== "" && facts !== row.facts.join();

/** @param {string} id @param {string} text @param {() => unknown} work */
function action(id, text, work) {
  return element("button", { id, className: "plain", onclick: () => showErrors("viewer-error", work) }, text);
}

/** @param {Row} row @param {List} list */
function edit(row, list) {
  label.value = row.label ?? "";
  tags.value = Object.entries(row.tags).map((tag) => tag.join("=")).join("\n");
  editor.hidden = false;
  byId("editor-error").textContent = "";
  label.focus();
  editor.onreset = () => {
    editor.hidden = true;
    byId("edit").focus();
  };
  editor.onsubmit = (event) => {
    event.preventDefault();
    showErrors("editor-error", async () => {
      const lines = tags.value.split("\n").map((line) => line.trim()).filter(Boolean);
      await post("edit", { ids: [row.id], label: label.value, tags: lines, untag: Object.keys(row.tags) });
      await Promise.all([show(row.id, false, list), list.refresh()]);
      byId("edit")?.focus();
    });
  };
}

/** @param {Row} row @param {boolean} hasTrend @param {List} list */
function actionsOn(row, hasTrend, list) {
  const again = async () => {
    fill(await get("page/again", { id: row.id }));
    location.hash = "run";
  };
  return [
    action("again", "Run again", again),
    ...(hasTrend ? [action("trend", "Trend", () => list.go({ trend: "yes" }))] : []),
    action("edit", "Label and tags", () => edit(row, list)),
    action("delete", "Delete", () => list.remove([row.id], row.members ? `“${row.title}” and all its runs` : `“${row.title}”`)),
  ];
}

/** @param {string} id With commas between several, and empty for none. @param {boolean} isTrend @param {List} list */
export async function show(id, isTrend, list) {
  const number = ++views;
  facts = "";
  const asked = id ? get(isTrend ? "page/trend" : "page/view", { id }) : Promise.resolve({});
  const { html = "", row, readings, has_trend: hasTrend, error = "" } = await asked.catch((cause) => ({ error: cause.message }));
  if (number !== views) return;
  facts = row?.facts.join() ?? "";
  const title = row?.title ?? (isTrend ? "Trend" : "Overlay");
  const name = fileName(row ? [title, row.time] : [title, ...id.split(",").slice(0, 3)], "html");
  const download = element("a", { className: "button plain", href: apiUrl(isTrend ? "trend" : "report", { id }), download: name }, "Download report");
  const back = isTrend ? [action("back", "Back to the run", () => list.go({ trend: "" }))] : [];
  byId("viewer-title").textContent = html ? title : "Open a result, or tick two to overlay them";
  byId("viewer-facts").textContent = row ? [row.time, ...row.facts].join(" · ") : "";
  byId("viewer-error").textContent = error;
  byId("actions").replaceChildren(...(html ? [...(row ? actionsOn(row, hasTrend, list) : back), download] : []));
  editor.hidden = true;
  showReadings(byId("stored"), readings ?? []);
  showReport("viewer-report", html);
}
