// The newest rows of a stream, as they come.

import { get, parse } from "../lib/api.js";
import { button, card, empty, figure, h, muted, redraw, table } from "../lib/dom.js";
import { count, plain } from "../lib/format.js";
import { always } from "../lib/live.js";

const MOST_COLUMNS = 40;

/** A cell for a value of any type. */
export function valueCell(value) {
  if (typeof value === "number" || JSON.isRawJSON?.(value)) return figure(plain(value));
  return h(
    "td",
    { class: plain(value).length > 30 ? "data long" : "data" },
    value === null ? muted("null") : plain(value),
  );
}

/** `leading` are the fields to show first, and `nothing` is what to say of a stream without rows. */
export function rows(scope, stream, { leading = [], nothing = "No rows yet" } = {}) {
  const [body, tally] = [h("div", { class: "rows" }), h("span", { class: "muted" })];
  let isPaused = false;
  const pause = button("Pause", () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Resume" : "Pause";
  });

  function draw(newest) {
    const events = newest.map(
      ({ text, whole }) => new Map(whole ? Object.entries(parse(text)) : [["(too long)", `${text}…`]]),
    );
    const present = new Set(events.flatMap((event) => [...event.keys()]));
    const names = [...new Set([...leading.filter((name) => present.has(name)), ...present])];
    const shown = names.slice(0, MOST_COLUMNS);
    const row = (event, index) => [
      figure(muted(count(newest[index].position))),
      ...shown.map((name) => valueCell(event.get(name))),
    ];
    const more =
      names.length > shown.length && muted(`${count(names.length - shown.length)} more fields are not shown`);
    return newest.length > 0 ? [table(["Position", ...shown], events.map(row)), more] : empty(nothing);
  }

  scope.watch(always, async () => {
    const reply = !isPaused && (await get("/v1/console/rows", { stream }));
    if (isPaused) return;
    tally.textContent = reply.total > 0 ? `${count(reply.rows.length)} of ${count(reply.total)}` : "";
    const { scrollLeft, scrollTop } = body.firstChild ?? {};
    redraw(body, reply.rows.reverse(), draw);
    body.firstChild.scrollTo(scrollLeft, scrollTop);
  });
  return card("Newest rows", [tally, pause], body);
}
