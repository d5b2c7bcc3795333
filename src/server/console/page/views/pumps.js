// The pumps, with their options, and buttons to start and stop them.

import { call, get } from "../lib/api.js";
import { attempt, badge, button, empty, figure, h, heading, muted, notice, redraw, table } from "../lib/dom.js";
import { count, shorten } from "../lib/format.js";
import { onUpdate } from "../lib/live.js";
import { href, route } from "../lib/route.js";
import { paging } from "../parts/paging.js";

const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

export function pumps(scope) {
  const [body, outcome, tally] = [
    h("div", { class: "card folds" }),
    h("div", { class: "outcome", role: "status" }),
    muted(),
  ];

  const alter = ({ app, name, started }) =>
    attempt(outcome, "Applying…", async () => {
      const statement = `ALTER PUMP ${quoted(app)}.${quoted(name)} ${started ? "STOP" : "START"}`;
      const { position, warnings } = await call("POST", "/v1/console/sql", { body: statement });
      reload();
      const done = notice("done", `${app}.${name} ${started ? "stopped" : "started"} at position ${count(position)}.`);
      return [done, warnings.map(({ message }) => notice("warning", message))];
    });

  function row(pump) {
    const { app, name, started, options, sql } = pump;
    const option = ([option, value]) =>
      h(
        "a",
        { class: "badge variable", href: href("variables", { app, name: `${name}.${option}` }) },
        `${option} = ${shorten(value ?? "unset", 30)}`,
      );
    const verb = started ? "Stop" : "Start";
    return [
      h("td", { class: "tight" }, muted(`${app}.`), h("b", {}, name)),
      h("td", { class: "tight" }, started ? badge("started", "done") : badge("stopped")),
      h("div", { class: "tags" }, Object.entries(options).map(option)),
      h("details", {}, h("summary", {}, h("code", {}, shorten(sql.replace(/\s+/g, " "), 48))), h("pre", {}, sql)),
      figure(button(verb, () => alter(pump), { class: "small", "aria-label": `${verb} ${name}` })),
    ];
  }

  const reload = scope.watch(onUpdate, async () => {
    const page = await get("/v1/console/pumps", pages.query);
    const nothing = pages.query.search
      ? "No pump matches"
      : "There are no pumps. CREATE PUMP makes one in the SQL editor.";
    pages.show(page);
    tally.textContent = count(page.total);
    redraw(body, [page, nothing], () =>
      page.total > 0 ? table(["Pump", "State", "Options", "Query", ""], page.items.map(row)) : empty(nothing),
    );
  });
  const pages = paging("pumps", reload, route().parameters.search);
  return { element: h("div", { class: "stack" }, heading(["Pumps ", tally], pages.box, pages.pager), outcome, body) };
}
