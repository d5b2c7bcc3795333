// Each app: its output over time, its graph, and its changes.

import { h, heading } from "../lib/dom.js";
import { onChange } from "../lib/live.js";
import { href } from "../lib/route.js";
import { browser } from "../parts/browser.js";
import { chart } from "../parts/chart.js";
import { graph } from "../parts/graph.js";
import { history, watchChanges } from "../parts/history.js";

const LANGUAGES = { sql: "SQL", wisdom: "Wisdom" };

export const apps = (scope) =>
  browser(scope, {
    view: "apps",
    noun: "apps",
    source: "/v1/console/apps",
    when: onChange,
    entry: ({ name, language }) => ({ label: name, note: LANGUAGES[language], parameters: { app: name } }),
    detail,
    nothing: [
      "No app is deployed. Write one in the ",
      h("a", { href: href("editor") }, "editor"),
      ", or try weir serve --demo.",
    ],
  });

function detail(scope, { app }) {
  const edit = h("a", { class: "button", href: href("editor", { app }), hidden: true }, "Edit program");
  // A change to one app can change what another imports, so the changes to all of them are marked.
  const changes = watchChanges(scope, { app });
  const picture = graph(scope, app, ({ language }) => (edit.hidden = language === "sql"));
  return [
    heading(app, edit),
    chart(scope, { app }, changes.marks),
    picture,
    history(changes, { title: "Changes to all apps" }),
  ];
}
