// What a change would have done to the retained journal.

import { call } from "../lib/api.js";
import { figure, h, muted, notice, table } from "../lib/dom.js";
import { count, plural, signed } from "../lib/format.js";

const MOST_STREAMS = 20;

/** Runs a preview, and gives its report. */
export async function preview(proposal) {
  const { before, after, gained, lost, warnings } = await call("POST", "/v1/console/preview", { body: proposal });
  const streams = Object.keys({ ...before, ...after }).map((name) => [name, before[name] ?? 0, after[name] ?? 0]);
  const changed = streams.filter(([, was, would]) => was !== would);
  const shown = changed.sort((a, b) => Math.abs(b[2] - b[1]) - Math.abs(a[2] - a[1])).slice(0, MOST_STREAMS);
  const summary =
    gained === null
      ? `${plural(changed.length, "output")} would have had another number of rows.`
      : [h("b", {}, plural(gained, "row")), " gained and ", h("b", {}, plural(lost, "row")), " lost."];
  return h(
    "div",
    { class: "preview stack" },
    h("p", {}, "Had this held all through the retained journal: ", summary, muted(" Nothing has changed yet.")),
    shown.length > 0 && table(["Stream", "Had", "Would have had", "Difference"], shown.map(row)),
    changed.length > shown.length && muted(`and ${count(changed.length - shown.length)} more streams`),
    warnings.map((warning) => notice("warning", warning)),
  );
}

function row([name, was, would]) {
  const share = was > 0 && muted(` ${signed(Math.round(((would - was) * 100) / was))}%`);
  return [name, figure(count(was)), figure(count(would)), figure([h("b", {}, signed(would - was)), share])];
}
