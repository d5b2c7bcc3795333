// Writing and deploying Wisdom apps, and running SQL.

import { call, get, path } from "../lib/api.js";
import { attempt, button, failure, fill, h, heading, muted, notice, table } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { codeArea } from "../parts/code.js";
import { valueCell } from "../parts/rows.js";

/** How long typing must pause before the text is checked. */
const PAUSE = 600;

const STARTERS = {
  sql: "SELECT * FROM SYS_BOOT.MGMT.STREAMS;\n",
  wisdom: `@app(name='example')

def variable limit = 100;
def stream In;
def stream Out;

from In
    filter value > $limit
insert into Out;
`,
};

/** Text that has been edited and not deployed, by the address of its editor. It lasts until the page is left. */
const drafts = new Map();

export function editor(scope) {
  const element = h("div", { class: "stack" });
  let stop;
  scope.onClose(() => stop?.());

  async function select({ app, language }) {
    const [address, isSql] = [location.hash, language === "sql"];
    const text = drafts.get(address) ?? (await firstText(app, isSql).catch(failure));
    if (address !== location.hash) return;
    stop?.();
    const hadFocus = element.contains(document.activeElement);
    const desk = typeof text === "string" ? workspace({ address, app, isSql, text }) : { element: text };
    stop = desk.stop;
    fill(element, heading("Editor", tabs(app, isSql)), desk.element);
    if (hadFocus) element.querySelector("[aria-current]").focus();
  }
  return { element, select };
}

async function firstText(app, isSql) {
  return app ? ((await get(path`/v1/apps/${app}`)).text ?? "") : STARTERS[isSql ? "sql" : "wisdom"];
}

function tabs(app, isSql) {
  const tab = (label, parameters, isCurrent) =>
    h("a", { href: href("editor", parameters), "aria-current": isCurrent && "true" }, label);
  const all = [
    app && tab(app, { app }, true),
    tab("New Wisdom app", {}, !app && !isSql),
    tab("SQL", { language: "sql" }, isSql),
  ];
  return h("div", { class: "tabs" }, all);
}

function workspace({ address, app, isSql, text }) {
  const [outcome, force] = [h("div", { class: "outcome", role: "status" }), h("input", { type: "checkbox" })];
  const check = () =>
    call("POST", "/v1/console/check", { query: { language: isSql ? "sql" : "wisdom", app }, body: area.text });
  let timer;

  /** Marks diagnostics in the text, and lists them. */
  function report(diagnostics = []) {
    const line = (it) =>
      notice(
        it.severity,
        it.line && button(`Line ${it.line}`, () => area.goTo(it), { class: "small" }),
        h("span", {}, it.message, it.hint && muted(` — ${it.hint}`)),
      );
    area.mark(diagnostics);
    return diagnostics.map(line);
  }
  const refused = (error) => (error.diagnostics ? report(error.diagnostics) : failure(error));

  async function checkAsTyped() {
    const checked = area.text;
    const reply = await check().catch((error) => error);
    if (timer === undefined || checked !== area.text) return;
    fill(outcome, reply instanceof Error ? refused(reply) : [notice("", "No mistakes."), report(reply.warnings)]);
  }

  async function deploy() {
    const { app: name } = await check();
    const isAnother = name !== app && (await get("/v1/apps")).some((other) => other.name === name);
    if (isAnother && !confirm(`Replace the app ${name}?`)) return notice("", "Nothing was deployed.");
    const body = { deploy: area.text, app: name, force: force.checked };
    const { position, warnings } = await call("POST", "/v1/log", { body });
    const link = h("a", { href: href("apps", { app: name }) }, name);
    drafts.delete(address);
    return [notice("done", h("span", {}, link, ` is deployed at position ${count(position)}.`)), report(warnings)];
  }

  async function runSql() {
    const { position, statements, replies, warnings } = await call("POST", "/v1/console/sql", { body: area.text });
    const where = position === null ? "" : ` at position ${count(position)}`;
    return [notice("done", `Ran ${plural(statements, "statement")}${where}.`), report(warnings), replies.map(result)];
  }

  function stop() {
    clearTimeout(timer);
    timer = undefined;
  }

  function onrun() {
    stop();
    attempt(outcome, isSql ? "Running…" : "Deploying…", () => (isSql ? runSql() : deploy()).catch(refused));
  }

  function oninput() {
    drafts.set(address, area.text);
    stop();
    timer = setTimeout(checkAsTyped, PAUSE);
  }

  const area = codeArea({ oninput, onrun });
  area.text = text;
  const actions = [
    button(isSql ? "Run" : "Deploy", onrun, { class: "primary" }),
    muted("Ctrl+Enter"),
    !isSql && h("label", { class: "check" }, force, "Discard state that the new text cannot take over"),
  ];
  return { element: [area.element, h("div", { class: "actions" }, actions), outcome], stop };
}

function result({ columns, rows, total }) {
  const tally =
    total > rows.length ? `The first ${count(rows.length)} of ${plural(total, "row")}` : plural(total, "row");
  return (
    columns.length > 0 &&
    h(
      "div",
      { class: "card rows" },
      table(
        columns,
        rows.map((row) => row.map(valueCell)),
      ),
      muted(tally),
    )
  );
}
