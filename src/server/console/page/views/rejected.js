// The rows that could not be read, came late, or made a clause fail.

import { h, heading } from "../lib/dom.js";
import { chart } from "../parts/chart.js";
import { watchChanges } from "../parts/history.js";
import { rows } from "../parts/rows.js";

const ERRORS = "_errors";

export function rejected(scope) {
  const { marks } = watchChanges(scope);
  const list = rows(scope, ERRORS, { leading: ["cause", "text", "query"], nothing: "No row has been rejected" });
  return {
    element: h("div", { class: "stack" }, heading("Rejected rows"), chart(scope, { stream: ERRORS }, marks), list),
  };
}
