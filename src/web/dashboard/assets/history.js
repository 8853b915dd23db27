// @ts-check
// The list of stored results. The address holds the place in it, so that Back and a reload keep that.

import { byId, element, get, post, showErrors, sleep } from "./page.js";
import { isStale, show } from "./viewer.js";

/** @typedef {import("./viewer.js").Row} Row */

const filter = /** @type {HTMLFormElement} */ (byId("filter"));
const runs = byId("runs");
/** @type {Set<string>} */
const ticked = new Set(JSON.parse(sessionStorage.getItem("ticked") ?? "[]"));
let [listings, listed, viewed] = [0, "", "nothing"];

const place = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** @param {Record<string, string>} changes */
function address(changes) {
  const query = String(new URLSearchParams(Object.entries({ ...place(), ...changes }).filter(([, value]) => value)));
  return `#history${query && "?"}${query}`;
}

/** @param {Record<string, string>} changes */
function go(changes) {
  location.hash = address(changes);
}

/** @param {string} open */
function openIds(open) {
  go({ open, trend: "" });
  // On a phone it stands below the list. The keyboard stays in the list.
  if (byId("viewer").offsetTop > runs.offsetTop) byId("viewer").scrollIntoView();
}

/** @param {string[]} ids @param {string} what */
async function remove(ids, what) {
  if (!confirm(`Delete ${what}? That cannot be undone.`)) return;
  await post("delete", { ids });
  ids.forEach((id) => ticked.delete(id));
  if (place().open?.split(",").some((id) => ids.includes(id))) location.replace(address({ open: "", trend: "" }));
  await refresh();
}

function showTicks() {
  sessionStorage.setItem("ticked", JSON.stringify([...ticked]));
  runs.querySelectorAll("input").forEach((box) => (box.checked = ticked.has(box.value)));
  byId("ticks").hidden = ticked.size === 0;
  byId("ticked").textContent = `${ticked.size} ticked`;
  byId("overlay").toggleAttribute("disabled", ticked.size < 2);
}

/** @param {Row} row @param {boolean} isMember @returns {HTMLElement[]} */
function items(row, isMember) {
  const { id, title, time, members } = row;
  const rates = [["up", "↑", row.up], ["down", "↓", row.down]].filter((rate) => rate[2]);
  const button = element(
    "button",
    { id: `open-${id}`, onclick: () => openIds(members?.length && place().open === id ? "" : id), ariaExpanded: members && String(members.length > 0) },
    element("span", {}, title),
    element("span", { className: "rates" }, ...rates.map(([className, arrow, text]) => element("span", { className }, `${arrow} ${text}`))),
    element("small", { className: row.has_problem ? "problem" : "" }, [time, ...row.facts].join(" · ")),
  );
  if (place().open === id) button.ariaCurrent = "true";
  const box = element("input", { id: `tick-${id}`, type: "checkbox", value: id, ariaLabel: `Tick ${title} of ${time}, ${id}` });
  return [element("li", { className: isMember ? "member" : "" }, box, button), ...(members ?? []).flatMap((member) => items(member, true))];
}

async function refresh() {
  const [number, asked] = [++listings, place()];
  const answer = await get("page/rows", asked).catch((cause) => ({ error: cause.message }));
  const state = JSON.stringify([answer, asked.open]);
  if (number !== listings) return;
  if (state !== listed) showRows(answer);
  const open = answer.rows?.find((/** @type {Row} */ { id }) => id === asked.open);
  if (state !== listed && open && !asked.trend && isStale(open)) show(open.id, false, { go, remove, refresh });
  listed = state;
  showTicks();
}

/** @param {{rows?: Row[], matching?: number, page?: number, pages?: number, is_empty?: boolean, error?: string}} answer */
function showRows({ rows = [], matching = 0, page = 1, pages = 1, is_empty: isEmpty = false, error = "" }) {
  const focused = runs.contains(document.activeElement) ? document.activeElement?.id : null;
  runs.replaceChildren(...rows.flatMap((row) => items(row, false)));
  if (focused) byId(focused)?.focus({ preventScroll: true });
  const count = matching === 0 ? "No stored result matches." : `${matching} ${matching === 1 ? "result" : "results"}`;
  byId("history-error").textContent = error;
  byId("count").textContent = error || isEmpty ? "" : count;
  byId("empty").hidden = !isEmpty;
  byId("viewer").hidden = isEmpty;
  byId("pages").hidden = pages === 1;
  byId("page").textContent = `Page ${page} of ${pages}`;
  for (const [id, to] of /** @type {[string, number][]} */ ([["newer", page - 1], ["older", page + 1]])) {
    Object.assign(byId(id), { disabled: to < 1 || to > pages, onclick: () => go({ page: String(to) }) });
  }
}

/** Shows the place that the address names. */
export function showHistory() {
  const { open = "", trend = "", ...asked } = place();
  filter.querySelectorAll("input").forEach((field) => field.value.trim() !== (asked[field.name] ?? "") && (field.value = asked[field.name] ?? ""));
  byId("to-history").setAttribute("href", location.hash);
  if (viewed !== open + trend) show(open, Boolean(trend), { go, remove, refresh });
  viewed = open + trend;
  refresh();
}

/** Other tabs and the terminal add results too. */
export async function keepListCurrent() {
  for (;;) {
    const began = performance.now();
    if (!byId("history-view").hidden && !document.hidden) await refresh();
    await sleep(Math.max(2000, 10 * (performance.now() - began)));
  }
}

function applyFilter() {
  const typed = Object.fromEntries([...new FormData(filter)].map(([name, value]) => [name, String(value).trim()]));
  if (!byId("history-view").hidden) location.replace(address({ ...typed, page: "" }));
}

let timer = 0;
filter.oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(applyFilter, 300);
};
filter.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilter();
});
runs.addEventListener("change", ({ target }) => {
  const { checked, value } = /** @type {HTMLInputElement} */ (target);
  ticked[checked ? "add" : "delete"](value);
  showTicks();
});
runs.addEventListener("keydown", (event) => {
  const [control, step] = [/** @type {HTMLElement} */ (event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (!step) return;
  event.preventDefault();
  const column = /** @type {HTMLElement[]} */ ([...runs.querySelectorAll(control.tagName)]);
  column[column.indexOf(control) + step]?.focus();
});
byId("overlay").onclick = () => openIds([...ticked].join());
byId("delete-ticked").onclick = () => showErrors("history-error", () => remove([...ticked], `the ${ticked.size} ticked`));
byId("untick").onclick = () => {
  ticked.clear();
  showTicks();
};
