// Output rates over time, with a mark at each change.

import { get } from "../lib/api.js";
import { button, card, fill, h, muted, redraw, svg } from "../lib/dom.js";
import { clock, compact, shorten, within } from "../lib/format.js";
import { always } from "../lib/live.js";

const HEIGHT = 190;
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 10, 22, 22];
const LABEL_WIDTH = 170;
const MINUTES = [1, 5, 15];

/** `subject` is `{ app }` or `{ stream }`. `marks` gives the changes, each with a `position`, a `label` and times. */
export function chart(scope, subject, marks = () => []) {
  const picture = svg("svg", { class: "chart", height: HEIGHT, role: "img", "aria-label": "Rows a second over time" });
  const legend = h("div", { class: "legend" });
  const choices = MINUTES.map((minutes) => h("option", { value: minutes }, `Last ${minutes} min`));
  const span = h("select", { "aria-label": "Time span", onchange: draw }, choices);
  const hidden = new Set();
  let samples;

  function toggle(stream) {
    if (!hidden.delete(stream)) hidden.add(stream);
    draw();
  }

  function draw() {
    if (!samples) return;
    const series = samples.series.map((one, colour) => ({ ...one, colour }));
    const visible = series.filter(({ stream }) => !hidden.has(stream));
    fill(picture, plot({ ...samples, series: visible }, marks(), picture.clientWidth, span.value * 60_000));
    const key = ({ stream, colour }) =>
      button(within(subject.app, stream), () => toggle(stream), {
        class: `series-${colour}`,
        "aria-pressed": String(!hidden.has(stream)),
      });
    redraw(legend, [series.map(({ stream }) => stream), [...hidden], samples.unlisted], () => [
      series.map(key),
      samples.unlisted > 0 && muted(`and ${samples.unlisted} quieter`),
    ]);
  }

  scope.watch(always, async () => {
    samples = await get("/v1/console/rates", subject);
    draw();
  });
  scope.onResize(picture, draw);
  return card("Rows a second", [legend, span], picture);
}

function plot(samples, marks, width, span) {
  const { times, series } = samples;
  const end = times.at(-1) ?? Date.now();
  const indexes = [...times.keys()].filter((index) => index > 0 && times[index] >= end - span);
  const rate = (counts, index) => (counts[index] * 1000) / Math.max(times[index] - times[index - 1], 1);
  const step = roundUp(Math.max(4, ...series.flatMap(({ counts }) => indexes.map((index) => rate(counts, index)))) / 4);
  const x = (time) => width - RIGHT - ((end - time) / span) * (width - LEFT - RIGHT);
  const y = (value) => HEIGHT - BOTTOM - (value / (4 * step)) * (HEIGHT - TOP - BOTTOM);

  const levels = [0, 1, 2, 3, 4].map((level) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(level * step), y2: y(level * step) }),
    svg("text", { x: LEFT - 8, y: y(level * step) + 4, "text-anchor": "end" }, compact(level * step)),
  ]);
  const every = span / (width < 560 ? 3 : 6);
  const ticks = [0, 1, 2, 3, 4, 5]
    .map((back) => (Math.floor(end / every) - back) * every)
    .filter((time) => x(time) > LEFT && x(time) < width - 26)
    .map((time) => svg("text", { x: x(time), y: HEIGHT - 4, "text-anchor": "middle" }, clock(time)));
  const lines = series.map(({ counts, colour }) => {
    const points = indexes.map((index) => `${x(times[index])},${y(rate(counts, index))}`);
    return svg("polyline", { class: `series-${colour}`, points: points.join(" ") });
  });
  const dated = marks.map((mark) => ({ label: mark.label, time: timeOf(mark, samples) }));
  const recent = dated.filter(({ time }) => time >= end - span && time <= end).sort((a, b) => b.time - a.time);
  return [levels, ticks, lines, drawMarks(recent, x)];
}

/** The least of 1, 2, 3, 4, 5, 6, 8 and their multiples by powers of ten that is not below a number. */
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [1, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * power >= number);
}

/** A scheduled change is marked when it applies, and one without a time in the second that had its position. */
function timeOf({ time, at, position }, { times, positions }) {
  if (time !== undefined) return at > time ? at : time;
  return position > positions[0] ? times[positions.findIndex((sampled) => sampled >= position)] : undefined;
}

/** Marks come newest first, and a label is left out where a newer one is in its way. */
function drawMarks(marks, x) {
  let free = Infinity;
  return marks.map(({ time, label }) => {
    const [at, hasRoom] = [x(time), x(time) <= free];
    const place = at < LABEL_WIDTH ? { x: at - 3 } : { x: at + 3, "text-anchor": "end" };
    const isLabelled = hasRoom && (at >= LABEL_WIDTH || at + LABEL_WIDTH <= free);
    if (isLabelled) free = at - LABEL_WIDTH;
    return svg(
      "g",
      { class: "mark" },
      svg("title", {}, `${clock(time)} ${label}`),
      svg("line", { x1: at, x2: at, y1: TOP - 4, y2: HEIGHT - BOTTOM }),
      svg("circle", { cx: at, cy: TOP - 3, r: 3.5 }),
      isLabelled && svg("text", { ...place, y: 11 }, shorten(label, 27)),
    );
  });
}
