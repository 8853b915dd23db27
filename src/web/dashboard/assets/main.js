// @ts-check

import { setUpForm } from "./form.js";
import { listRuns } from "./history.js";
import { follow } from "./live.js";
import { showErrors, byId } from "./page.js";

function showView() {
  const shown = location.hash === "#history" ? "history" : "run";
  for (const name of ["run", "history"]) {
    byId(`${name}-view`).hidden = name !== shown;
    byId(`to-${name}`).ariaCurrent = name === shown ? "page" : null;
  }
  if (shown === "history") listRuns();
}

addEventListener("hashchange", showView);
showView();
showErrors("connection-error", () => setUpForm().then(follow));
