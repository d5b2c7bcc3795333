// The changes that were made: reading them, naming them, and listing them.

import { get, parse } from "../lib/api.js";
import { button, card, empty, figure, h, muted, redraw, table } from "../lib/dom.js";
import { count, literal, moment, within } from "../lib/format.js";
import { onChange } from "../lib/live.js";
import { pageOf, paging } from "./paging.js";

/** How many changes are read. */
const LIMIT = 2000;

/** The line of a log that an `import` or `export` change was, unless the history has cut it short. */
export function lineOf({ change, text }) {
  try {
    return ["import", "export"].includes(change) ? parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function label(row, app) {
  const { change, variable, key, value, text } = row;
  const line = lineOf(row);
  if (variable) return `${within(app, variable)}${key === undefined ? "" : `[${key}]`} = ${literal(value)}`;
  if (!line) return text?.replace(/^(\s*--.*\n)+/, "").replace(/\s+/g, " ") ?? `${change} ${row.app ?? ""}`;
  const terms = ["subscription", "filter", "properties", "query"].filter((term) => term in line);
  const shown = (term) => (typeof line[term] === "string" ? line[term] || "(none)" : literal(line[term]));
  return `${within(app, line[change])}: ${terms.map((term) => `${term} ${shown(term)}`).join(", ")}`;
}

/** One mark for each position, named after its first change. */
function marksOf(changes) {
  const mark = ([first, ...rest]) => ({ ...first, label: first.label + (rest.length > 0 ? ` (+${rest.length})` : "") });
  return [...Map.groupBy(changes, (change) => change.position).values()].map(mark);
}

/**
 * Keeps reading the changes that the route `source` gives, which by default are all that came from outside. Names in
 * `app` are shown without it. `marks` is for a chart, and `subscribe` for a history.
 */
export function watchChanges(scope, { app, source = "/v1/history", when = onChange } = {}) {
  const listeners = [];
  let marks = [];
  scope.watch(when, async () => {
    const changes = (await get(source, { limit: LIMIT })).map((change) => ({ ...change, label: label(change, app) }));
    marks = marksOf(changes);
    listeners.forEach((listener) => listener(changes));
  });
  return { marks: () => marks, subscribe: (listener) => listeners.push(listener) };
}

/** Lists the changes for which `keep` holds. `reuse` gives the action, if any, that puts one into an editor. */
export function history(watched, { title = "History", keep = () => true, reuse, footer }) {
  const body = h("div");
  let changes = [];

  function row(change) {
    const { position, time, at, origin, by, reason } = change;
    const action = reuse?.(change);
    return [
      figure(count(position)),
      h("td", { class: "tight" }, time === undefined ? "" : moment(time)),
      [h("code", { class: "clamp" }, change.label), at > time && muted(` from ${moment(at)}`)],
      h("td", { class: "data" }, reason),
      h("td", { class: "tight" }, by && `${by} `, muted(origin)),
      ...(reuse ? [figure(action && useButton(change.label, action))] : []),
    ];
  }

  function draw() {
    const page = pageOf(changes, (it) => `${it.label} ${it.by ?? ""} ${it.reason ?? ""} ${it.origin}`, pages.query);
    const columns = ["Position", "Time", "Change", "Reason", "From", ...(reuse ? [""] : [])];
    pages.show(page);
    pages.box.hidden = changes.length <= page.size;
    redraw(body, page, ({ items }) => (items.length > 0 ? table(columns, items.map(row)) : empty("No changes")));
  }

  const pages = paging("changes", draw);
  watched.subscribe((all) => {
    changes = all.filter(keep).reverse();
    draw();
  });
  return card(title, [pages.box, pages.pager], body, footer);
}

export const useButton = (what, action) => button("Use", action, { class: "small", "aria-label": `Use ${what}` });
