// Shows the view that the address names, and the server's status above it.

import { fill, h } from "./lib/dom.js";
import { count, perSecond } from "./lib/format.js";
import { Meter, Scope, startPulse } from "./lib/live.js";
import { href, route } from "./lib/route.js";
import { apps } from "./views/apps.js";
import { connections } from "./views/connections.js";
import { editor } from "./views/editor.js";
import { pumps } from "./views/pumps.js";
import { rejected } from "./views/rejected.js";
import { tail } from "./views/tail.js";
import { variables } from "./views/variables.js";

const VIEWS = new Map(Object.entries({ apps, variables, pumps, connections, tail, rejected, editor }));
const title = (name) => name[0].toUpperCase() + name.slice(1);

const [main, nav, status, offline] = ["main", "nav", "#status", "#offline"].map((it) => document.querySelector(it));
const links = new Map([...VIEWS.keys()].map((name) => [name, h("a", { href: href(name) }, title(name))]));
const rejections = h("span", { class: "badge warning", hidden: true });
links.get("rejected").append(rejections);
fill(nav, [...links.values()]);

let shown;

// A view is a function from a scope to `{ element, select }`. It stays while only the address's parameters change.
function show() {
  const { view, parameters } = route();
  const name = VIEWS.has(view) ? view : "apps";
  if (shown?.name !== name) {
    const scope = new Scope();
    const hadFocus = main.contains(document.activeElement);
    shown?.scope.close();
    shown = { name, scope, ...VIEWS.get(name)(scope) };
    fill(main, shown.element);
    links.forEach((link, other) => (link.ariaCurrent = other === name ? "page" : null));
    document.title = `${title(name)} · weir`;
    if (hadFocus) main.focus({ preventScroll: true });
  }
  shown.select?.(parameters);
}

const meter = new Meter();
startPulse({
  onStatus({ time, position, events, rejected }) {
    fill(
      status,
      h("b", {}, perSecond(meter.rate("events", events, time))),
      " in · position ",
      h("b", {}, count(position)),
    );
    Object.assign(rejections, { textContent: count(rejected), hidden: rejected === 0 });
  },
  onTrouble(message) {
    offline.hidden = !message;
    if (message && offline.textContent !== message) offline.textContent = message;
  },
});

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});
show();
