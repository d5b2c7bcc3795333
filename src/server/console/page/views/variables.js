// Each variable and pump option: its value, its history, and an editor.

import { call, get, parse, path } from "../lib/api.js";
import { badge, button, card, code, empty, figure, h, heading, muted, notice, redraw, table } from "../lib/dom.js";
import { literal, moment, plain, shorten } from "../lib/format.js";
import { onChange, onUpdate } from "../lib/live.js";
import { browser } from "../parts/browser.js";
import { changeForm, follow, textInput } from "../parts/change.js";
import { chart } from "../parts/chart.js";
import { history, useButton, watchChanges } from "../parts/history.js";
import { pageOf, paging } from "../parts/paging.js";

export const variables = (scope) =>
  browser(scope, {
    view: "variables",
    noun: "variables",
    source: "/v1/console/variables",
    when: onUpdate,
    entry: ({ app, name, value }) => ({
      label: `${app}.${name}`,
      note: shorten(literal(value), 14),
      parameters: { app, name },
    }),
    detail,
    nothing: "No app has a variable, and no pump has an option.",
  });

function detail(scope, { app, name }) {
  const [source, isOption] = [path`/v1/apps/${app}/variables/${name}`, name.includes(".")];
  const [state, pending, slot] = [
    h("span", { class: "state" }),
    h("div", { class: "outcome" }),
    h("div", { class: "stack" }),
  ];
  let editor;
  const reuse = (change) => change.value !== undefined && (() => editor.use(change));
  const changes = watchChanges(scope, { app, source: `${source}/history`, when: onUpdate });
  const footer = h("div", { class: "outcome" });
  const written = ({ value }) =>
    h(
      "p",
      { class: "actions" },
      muted("The program starts it at"),
      code(literal(value)),
      useButton("the first value", () => editor.use({ value })),
    );
  if (!isOption)
    scope.watch(onChange, async () => redraw(footer, await get("/v1/console/first-value", { app, name }), written));

  scope.watch(onUpdate, async () => {
    const reading = await get(source);
    const { value, per, scheduled = [] } = reading;
    if (!editor) {
      editor = valueEditor(source, reading, isOption);
      slot.replaceChildren(editor.form, ...(per ? [editor.keys] : []));
    }
    editor.show(reading);
    const kind = isOption ? "pump option" : per ? `default for each ${per}` : "variable";
    redraw(state, [value, kind], () => [h("output", { "aria-label": "Present value" }, literal(value)), badge(kind)]);
    redraw(pending, scheduled, () => scheduled.slice(0, 10).map(scheduledChange));
  });
  return [
    heading(`${app}.${name}`, state),
    pending,
    slot,
    chart(scope, { app }, changes.marks),
    history(changes, { reuse, footer }),
  ];
}

const scheduledChange = ({ at, key, value }) =>
  notice(
    "",
    h(
      "span",
      {},
      `At ${moment(at)} `,
      key === undefined ? "it" : code(key),
      " becomes ",
      code(literal(value ?? undefined)),
    ),
  );

/**
 * A change is `{ key, value, force }`. Without a value, it returns a key to the default, or unsets an option. Only the
 * way back is forced, since the old value may be null.
 */
function valueEditor(source, { app, name, per }, isOption) {
  const [keyInput, valueInput] = [textInput("Empty for the default"), textInput()];
  let reading;
  const holdsText = () => isOption || typeof reading.value === "string";
  const written = (value) => (holdsText() ? plain(value ?? "") : literal(value));

  function read() {
    const [key, text] = [keyInput.value || undefined, valueInput.value];
    try {
      return { key, value: holdsText() ? text : parse(text) };
    } catch {
      return { key, value: text };
    }
  }

  const form = changeForm({
    inputs: { ...(per && { [`Key (${per})`]: keyInput }), "New value": valueInput },
    read,
    proposal: (change) => ({ value: { name: `${app}.${name}`, ...change } }),
    apply: ({ key, value, force }, reason) =>
      value === undefined
        ? call("DELETE", source, { query: { key }, reason })
        : call("PUT", source, { body: { key, value, force }, reason }),
    async inverse({ key }) {
      const { value, keys = {} } = await get(source);
      if (key !== undefined) return { key, value: Object.hasOwn(keys, key) ? keys[key] : undefined, force: true };
      return { value: isOption ? (value ?? undefined) : value, force: true };
    },
    describe: ({ key, value }) =>
      value === undefined ? (key === undefined ? "no value" : "the default") : literal(value),
  });

  function use({ key = "", value }) {
    [keyInput.value, valueInput.value] = [key, written(value)];
    form.focus();
  }

  const keys = keyList(per, use, (key) => form.apply({ key }));
  function show(latest) {
    reading = latest;
    follow(valueInput, written(reading.value));
    keys.show(reading.keys ?? {});
  }
  return { form: form.element, keys: keys.element, use, show };
}

/** The keys that have values of their own. */
function keyList(per, edit, reset) {
  const body = h("div");
  let all = [];
  const action = (label, key, act) => button(label, act, { class: "small", "aria-label": `${label} ${key}` });
  const row = ([key, value]) => [
    key,
    code(literal(value)),
    figure([action("Edit", key, () => edit({ key, value })), " ", action("Reset", key, () => reset(key))]),
  ];

  function draw() {
    const page = pageOf(all, ([key]) => key, pages.query);
    pages.show(page);
    pages.box.hidden = all.length <= page.size;
    redraw(body, page, ({ items }) =>
      items.length > 0 ? table([per, "Value", ""], items.map(row)) : empty("No key has its own value"),
    );
  }

  const pages = paging("keys", draw);
  function show(keys) {
    all = Object.entries(keys);
    draw();
  }
  return { element: card("Keys", [pages.box, pages.pager], body), show };
}
