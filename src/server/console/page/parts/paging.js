// A search box and page buttons for a list.

import { button, h } from "../lib/dom.js";
import { count } from "../lib/format.js";

/** `query` is what the user wants, and `reload` is called when it changes. `show` takes the page that came. */
export function paging(noun, reload, search = "") {
  const query = { search, offset: 0 };
  let page = { total: 0, size: 0 };
  const want = (changes) => {
    Object.assign(query, changes);
    reload();
  };
  const turn = (pages) => {
    const offset = query.offset + pages * page.size;
    if (offset >= 0 && offset < page.total) want({ offset });
  };
  const label = `Search ${noun}`;
  const oninput = () => want({ search: box.value, offset: 0 });
  const box = h("input", { type: "search", placeholder: label, "aria-label": label, value: search, oninput });
  const back = button("‹", () => turn(-1), { "aria-label": "Previous page" });
  const next = button("›", () => turn(1), { "aria-label": "Next page" });
  const range = h("span", { class: "muted" });
  const pager = h("div", { class: "pager", hidden: true }, range, back, next);

  function show(shown) {
    const { total, offset, size, items } = (page = shown);
    pager.hidden = total <= size;
    range.textContent = `${count(offset + 1)}–${count(offset + items.length)} of ${count(total)}`;
    [back.ariaDisabled, next.ariaDisabled] = [String(offset === 0), String(offset + size >= total)];
  }
  return { box, pager, query, show };
}

/** A page of a list that is all here, in the form in which the server gives one. */
export function pageOf(all, text, { search, offset }, size = 10) {
  const found = all.filter((item) => text(item).toLowerCase().includes(search.trim().toLowerCase()));
  const start = offset < found.length ? offset : 0;
  return { total: found.length, offset: start, size, items: found.slice(start, start + size) };
}
