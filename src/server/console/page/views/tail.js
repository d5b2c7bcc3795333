// Each stream: its rate, and its newest rows.

import { heading } from "../lib/dom.js";
import { compact } from "../lib/format.js";
import { always } from "../lib/live.js";
import { browser } from "../parts/browser.js";
import { chart } from "../parts/chart.js";
import { watchChanges } from "../parts/history.js";
import { rows } from "../parts/rows.js";

export const tail = (scope) =>
  browser(scope, {
    view: "tail",
    noun: "streams",
    source: "/v1/console/streams",
    when: always,
    entry: ({ name, rows }) => ({ label: name, note: compact(rows), parameters: { stream: name } }),
    detail,
    nothing: "There are no streams.",
  });

function detail(scope, { stream }) {
  const { marks } = watchChanges(scope, { app: stream.split(".")[0] });
  return [heading(stream), chart(scope, { stream }, marks), rows(scope, stream)];
}
