// @ts-check

import { setUpForm } from "./form.js";
import { keepListCurrent, showHistory } from "./history.js";
import { follow } from "./live.js";
import { showErrors, byId } from "./page.js";

function showView() {
  const shown = location.hash.startsWith("#history") ? "history" : "run";
  for (const name of ["run", "history"]) {
    byId(`${name}-view`).hidden = name !== shown;
    byId(`to-${name}`).ariaCurrent = name === shown ? "page" : null;
  }
  document.body.dataset.view = shown;
  if (shown === "history") showHistory();
}

addEventListener("hashchange", showView);
showView();
keepListCurrent();
showErrors("connection-error", () => setUpForm().then(follow));
