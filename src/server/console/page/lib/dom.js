// Building elements. A string is only ever text here, and nothing else in the console makes elements.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** An HTML element. Attributes whose names start with `on` are listeners. */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** An SVG element. */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's children. Lists are flattened; null, undefined and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const drawn = new WeakMap();
const FOCUSABLE = "a, button, summary, [tabindex]";

/** Fills an element from `data` unless it shows that already, and keeps the keyboard's place in it. */
export function redraw(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawn.get(element) === text) return;
  drawn.set(element, text);
  const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  fill(element, draw(data));
  element.querySelectorAll(FOCUSABLE)[place]?.focus({ preventScroll: true });
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);
export const code = (text) => h("code", {}, text);
export const muted = (...text) => h("span", { class: "muted" }, text);
export const empty = (...text) => h("p", { class: "empty" }, text);
export const field = (label, input) => h("label", { class: "field" }, h("span", {}, label), input);
export const notice = (kind, ...content) => h("div", { class: `notice ${kind}` }, content);

/** The line at the top of a view, or of what is selected in one. */
export const heading = (title, ...rest) => h("div", { class: "heading" }, h("h1", {}, title), rest);

/** A titled box, with `tools` beside the title. */
export const card = (title, tools, ...content) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("div", { class: "heading" }, h("h2", {}, title), tools),
    content,
  );

/** A table that scrolls by itself. A row is a list of cells, and a cell is a `td` or its content. */
export function table(columns, rows) {
  const cell = (content) => (content instanceof HTMLTableCellElement ? content : h("td", {}, content));
  const cells = rows.map((row) => row.map(cell));
  const title = (name, index) => h("th", { scope: "col", class: cells[0]?.[index]?.className }, name);
  const body = h(
    "tbody",
    {},
    cells.map((row) => h("tr", {}, row)),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h("table", {}, h("thead", {}, h("tr", {}, columns.map(title))), body),
  );
}

/** A cell that is aligned as a number. */
export const figure = (content) => h("td", { class: "figure" }, content);

/** A refusal or a failure, with the server's hints. */
export function failure(error) {
  const all = error.diagnostics ?? [{ message: error.message }];
  return notice(
    "error",
    all.map(({ message, hint }) => h("p", {}, message, hint && muted(` — ${hint}`))),
  );
}

/** Shows in `outcome` what `work` gives, or why it failed. A second call while one runs is ignored. */
export async function attempt(outcome, waiting, work) {
  if (outcome.ariaBusy === "true") return;
  outcome.ariaBusy = "true";
  fill(outcome, notice("", waiting));
  fill(outcome, await work().catch(failure));
  outcome.ariaBusy = "false";
}
