// An app's streams and queries from left to right, with their rates.

import { get } from "../lib/api.js";
import { badge, card, empty, fill, h, redraw, svg } from "../lib/dom.js";
import { perSecond, plural, within } from "../lib/format.js";
import { always, Meter } from "../lib/live.js";
import { href } from "../lib/route.js";
import { paging } from "./paging.js";

/** `onGraph` hears each description of the app. */
export function graph(scope, app, onGraph) {
  const [wires, columns] = [svg("svg", { class: "wires", "aria-hidden": "true" }), h("div", { class: "columns" })];
  const meter = new Meter();
  let [edges, boxes, gauges] = [[], new Map(), new Map()];

  const gauge = (name) => gauges.set(name, h("span", { class: "rate" })).get(name);
  function draw({ streams, queries }) {
    gauges = new Map();
    boxes = new Map([
      ...streams.map((stream) => [`stream ${stream.name}`, streamBox(app, stream, gauge)]),
      ...queries.items.map((query) => [`query ${query.id}`, queryBox(app, query, gauge)]),
    ]);
    edges = queries.items.flatMap(({ id, reads, into }) => [
      ...reads.map((name) => [`stream ${name}`, `query ${id}`]),
      ...into.map((name) => [`query ${id}`, `stream ${name}`]),
    ]);
    for (const name of edges.flat().filter((name) => !boxes.has(name))) {
      boxes.set(name, streamBox(app, { name: name.replace("stream ", "") }, gauge));
    }
    const column = (names) =>
      h(
        "div",
        { class: "column" },
        names.map((name) => boxes.get(name)),
      );
    return boxes.size > 0 ? layers([...boxes.keys()], edges).map(column) : empty("No streams or queries");
  }
  const connect = () =>
    fill(
      wires,
      edges.map(([from, to]) => wire(boxes.get(from), boxes.get(to))),
    );

  const reload = scope.watch(always, async () => {
    const described = await get("/v1/console/graph", { app, ...pages.query });
    const { time, streams, queries } = described;
    const shape = JSON.stringify([streams, queries], (key, value) => (key === "rows" ? undefined : value));
    onGraph(described);
    pages.show(queries);
    pages.box.hidden = queries.total <= queries.size && !pages.query.search;
    redraw(columns, shape, () => draw(described));
    const measure = (name, rows) => (gauges.get(name).textContent = perSecond(meter.rate(name, rows, time)));
    streams.forEach(({ name, rows }) => measure(name, rows));
    queries.items.forEach(({ id, steps }) => steps.forEach(({ rows }, index) => measure(`${index} ${id}`, rows)));
    connect();
  });
  const pages = paging("queries", reload);
  pages.box.hidden = true;
  scope.onResize(columns, connect);
  const canvas = h("div", { class: "graph" }, wires, columns);
  return card("Graph", [pages.box, pages.pager], h("div", { class: "scroll", tabindex: 0 }, canvas));
}

function streamBox(app, stream, gauge) {
  const { name } = stream;
  const port = (kind) => stream[kind] && h("a", { class: "badge", href: href("connections", { kind, name }) }, kind);
  const connector = (kind) => stream[kind] && badge(kind);
  const link = h("a", { href: href("tail", { stream: name }), title: `Tail ${name}` }, within(app, name));
  const tags = h("div", { class: "tags" }, ["import", "export"].map(port), ["source", "sink"].map(connector));
  return h("div", { class: "node stream" }, h("div", { class: "line" }, link, gauge(name)), tags);
}

function queryBox(app, { id, pumps, steps, variables }, gauge) {
  const local = (text) => text.split(`$${id}.`).join("$").split(`$${app}.`).join("$");
  const step = ({ text }, index) =>
    h("li", { class: "line" }, h("code", { title: text }, local(text)), gauge(`${index} ${id}`));
  const variable = (name) => h("a", { class: "badge variable", href: href("variables", { app, name }) }, `$${name}`);
  const title = pumps
    ? h("a", { href: href("pumps", { search: id }) }, plural(pumps, "pump"))
    : h("b", { title: id }, local(within(app, id)));
  const head = h("div", { class: "line" }, title, h("div", { class: "tags" }, variables.map(variable)));
  return h("div", { class: "node query" }, head, h("ol", {}, steps.map(step)));
}

/** Puts each box in a column after all that feed it, save those that it feeds in turn, and near its feeders. */
function layers(names, edges) {
  const [depths, feeders] = [new Map(), Map.groupBy(edges, ([, to]) => to)];
  const from = (name) => (feeders.get(name) ?? []).map(([feeder]) => feeder);
  function depth(name) {
    if (!depths.has(name)) depths.set(name, -1).set(name, 1 + Math.max(-1, ...from(name).map(depth)));
    return depths.get(name);
  }
  const columns = Object.values(Object.groupBy(names, depth));
  for (const [index, before] of columns.slice(0, -1).entries()) {
    const height = (name) => Math.max(...from(name).map((feeder) => before.indexOf(feeder)));
    columns[index + 1].sort((a, b) => height(a) - height(b));
  }
  return columns;
}

function wire(from, to) {
  const middle = (box) => box.offsetTop + box.offsetHeight / 2;
  const [x1, y1, x2, y2] = [from.offsetLeft + from.offsetWidth, middle(from), to.offsetLeft - 1, middle(to)];
  const curve = `M${x1},${y1} C${x1 + 28},${y1} ${x2 - 34},${y2} ${x2 - 6},${y2}`;
  return [
    svg("path", { d: curve, class: x2 < x1 && "back" }),
    svg("path", { class: "arrow", d: `M${x2},${y2} l-7,-4 v8 z` }),
  ];
}
