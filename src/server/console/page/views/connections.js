// Each import and export: what it is connected to and why not to the rest, its history, and an editor for its terms.

import { call, get, parse } from "../lib/api.js";
import { badge, card, code, empty, h, heading, muted, redraw, table } from "../lib/dom.js";
import { count, literal } from "../lib/format.js";
import { always, onChange } from "../lib/live.js";
import { href } from "../lib/route.js";
import { browser } from "../parts/browser.js";
import { changeForm, follow, textInput } from "../parts/change.js";
import { chart } from "../parts/chart.js";
import { history, lineOf, watchChanges } from "../parts/history.js";

const MOST_CONNECTED = 50;

export const connections = (scope) =>
  browser(scope, {
    view: "connections",
    noun: "imports and exports",
    source: "/v1/console/ports",
    when: onChange,
    entry: ({ kind, name }) => ({ label: name, note: kind, parameters: { kind, name } }),
    detail,
    nothing: "No app imports or exports a stream.",
  });

/** For each kind of port: the terms that can be edited, each with its label; and how its peers are shown. */
const KINDS = {
  import: {
    terms: ({ connections }) =>
      connections[0].source ? { filter: "Filter" } : { subscription: "Subscription", filter: "Filter" },
    title: "Exports",
    peers: ({ connections }) => connections.map(exportsOf),
  },
  export: {
    terms: ({ id }) => (id === null ? { properties: "Properties (JSON)" } : {}),
    title: "Imports",
    peers: ({ id, connected }) => [
      id !== null && h("p", {}, "It is exported by the name ", code(id)),
      connected.length > 0
        ? peerTable("import", connected, [])
        : empty("Nothing imports it, so its events go no further"),
    ],
  },
};

function detail(scope, { kind, name }) {
  const { terms, title, peers } = KINDS[kind === "export" ? kind : "import"];
  const [body, slot] = [h("div", { class: "stack folds" }), h("div", { class: "outcome" })];
  const load = () => get("/v1/console/port", { kind, name });
  let editor;
  const reuse = (change) => {
    const line = lineOf(change);
    return line && line.query === undefined && (() => editor.use(line));
  };
  const changes = watchChanges(scope, { app: name.split(".")[0] });
  const past = history(changes, { keep: (change) => concerns(change, kind, name), reuse });

  // Queries and blocks change terms too, and leave no trace in the status.
  scope.watch(always, async () => {
    const port = await load();
    if (!editor && Object.keys(terms(port)).length > 0) {
      editor = termsEditor({ [kind]: name }, terms(port), load);
      slot.append(editor.element);
    }
    editor?.show(port);
    redraw(body, port, peers);
  });
  const tools = [
    h("span", { class: "state" }, badge(kind)),
    h("a", { class: "button", href: href("tail", { stream: name }) }, "Tail"),
  ];
  return [heading(name, tools), slot, card(title, null, body), chart(scope, { stream: name }, changes.marks), past];
}

/** Whether a change is to a port. A log or a statement may name it without its app, and in any letter case. */
function concerns(change, kind, name) {
  const altered = change.change === "sql" ? [...change.text.matchAll(/ALTER\s+STREAM\s+(\S+)/gi)] : [];
  const named = [lineOf(change)?.[kind], ...altered.map(([, stream]) => stream.replaceAll('"', ""))];
  return named.some((stream) => stream && `.${name}`.toLowerCase().endsWith(`.${stream}`.toLowerCase()));
}

function exportsOf({ query, source, subscription, filter, connected, unmatched, unlisted }) {
  return [
    query &&
      h(
        "p",
        {},
        "The query ",
        code(query),
        " has its own terms: ",
        code(subscription),
        filter && [", filter ", code(filter)],
      ),
    source && h("p", {}, "It imports ", code(source[1]), " of ", code(source[0]), " by name."),
    connected.length + unmatched.length > 0
      ? peerTable("export", connected, unmatched, unlisted)
      : empty("Nothing is exported"),
  ];
}

function peerTable(kind, connected, unmatched, unlisted = 0) {
  const row = (name, state, why) => [
    h("td", { class: "tight" }, h("a", { href: href("connections", { kind, name }) }, name)),
    h("td", { class: "tight" }, state),
    why,
  ];
  const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? code(part) : part));
  const rows = [
    ...connected.slice(0, MOST_CONNECTED).map((name) => row(name, badge("connected", "done"), "")),
    ...unmatched.map((it) =>
      row(
        it.export,
        badge("not connected"),
        it.reasons.map((why) => h("p", {}, withCode(why))),
      ),
    ),
  ];
  const more = (number, what) => number > 0 && muted(`and ${count(number)} more that are ${what}`);
  const columns = ["Stream", "State", unmatched.length > 0 ? "Why not" : ""];
  return [table(columns, rows), more(connected.length - MOST_CONNECTED, "connected"), more(unlisted, "not")];
}

/** A change is a log line's terms. Only those that the user has edited are sent, since a variable may steer another. */
function termsEditor(subject, labels, load) {
  const inputs = Object.keys(labels).map((term) => [term, textInput("None", term !== "filter")]);
  const written = (term, value) => (term === "properties" ? literal(value) : value);

  function read() {
    const edited = inputs.filter(([, input]) => input.value !== input.defaultValue);
    const term = ([name, { value }]) => [name, name === "properties" ? parse(value) : value];
    return Object.fromEntries((edited.length > 0 ? edited : inputs).map(term));
  }

  const form = changeForm({
    inputs: Object.fromEntries(inputs.map(([term, input]) => [labels[term], input])),
    read,
    proposal: (change) => ({ terms: { ...subject, ...change } }),
    apply: (change, reason) => call("POST", "/v1/log", { body: { ...subject, ...change }, reason }),
    inverse: async (change) => Object.fromEntries(Object.entries(await load()).filter(([term]) => term in change)),
    describe: (change) => `the old ${Object.keys(change).join(" and ")}`,
  });
  return {
    element: form.element,
    show: (port) => inputs.forEach(([term, input]) => follow(input, written(term, port[term]))),
    use(line) {
      inputs.filter(([term]) => term in line).forEach(([term, input]) => (input.value = written(term, line[term])));
      form.focus();
    },
  };
}
