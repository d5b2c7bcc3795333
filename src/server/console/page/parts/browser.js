// A view with a list on one side, and what is selected in it on the other.

import { get } from "../lib/api.js";
import { empty, fill, h, redraw } from "../lib/dom.js";
import { Scope } from "../lib/live.js";
import { href } from "../lib/route.js";
import { paging } from "./paging.js";

/**
 * `source` is the route of the list, and `when` says when to read it again. `entry` gives an item's `label`, its `note`
 * and the `parameters` that select it. `detail` makes the other side from those. `nothing` explains an empty list.
 */
export function browser(scope, { view, noun, source, when, entry, detail, nothing }) {
  const [list, side] = [h("ul", { class: "list", onkeydown: step }), h("div", { class: "stack" })];
  let [entries, selected, inner] = [];
  const reload = scope.watch(when, async () => {
    const page = await get(source, pages.query);
    pages.show(page);
    entries = page.items.map(entry);
    if (!selected && entries.length > 0) select(entries[0].parameters);
    else if (!selected && !pages.query.search) fill(side, h("div", { class: "card" }, empty(nothing)));
    draw();
  });
  const pages = paging(noun, reload);

  function draw() {
    if (!entries) return;
    // The list is one stop for the tab key, and the arrow keys move within it.
    const current = entries.findIndex(({ parameters }) => href(view, parameters) === selected);
    const item = ({ label, note, parameters }, index) => {
      const attributes = {
        href: href(view, parameters),
        title: label,
        tabindex: index === Math.max(current, 0) ? 0 : -1,
        "aria-current": index === current && "true",
      };
      return h("li", {}, h("a", attributes, h("span", {}, label), h("small", {}, note)));
    };
    redraw(list, [entries, selected], () =>
      entries.length > 0 ? entries.map(item) : h("li", {}, empty(`No ${noun}`)),
    );
  }

  function select(parameters) {
    if (Object.keys(parameters).length === 0 || href(view, parameters) === selected) return;
    inner?.close();
    [selected, inner] = [href(view, parameters), new Scope()];
    fill(side, detail(inner, parameters));
    draw();
  }

  function step(event) {
    const item = event.target.closest("li");
    const other = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[event.key];
    if (!other) return;
    event.preventDefault();
    other.firstChild.focus();
  }

  scope.onClose(() => inner?.close());
  const aside = h("aside", { "aria-label": noun }, pages.box, list, pages.pager);
  return { element: h("div", { class: "browser" }, aside, side), select };
}
