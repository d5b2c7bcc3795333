// A text area for programs, with line numbers, and with mistakes marked where they are.

import { fill, h } from "../lib/dom.js";

/** The most marks that are drawn. */
const MOST_MARKS = 50;

export function codeArea({ oninput, onrun }) {
  const [gutter, marks] = [
    h("pre", { class: "gutter", "aria-hidden": "true" }),
    h("div", { class: "marks", "aria-hidden": "true" }),
  ];
  const input = h("textarea", { "aria-label": "Program", spellcheck: "false", wrap: "off", autocapitalize: "off" });
  const lines = () => input.value.split("\n");

  function edited() {
    gutter.textContent = lines()
      .map((_, index) => index + 1)
      .join("\n");
    fill(marks);
  }

  input.addEventListener("input", () => {
    edited();
    oninput();
  });
  input.addEventListener("scroll", () => {
    gutter.style.translate = `0 ${-input.scrollTop}px`;
    marks.style.translate = `${-input.scrollLeft}px ${-input.scrollTop}px`;
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onrun();
  });

  /** The text of a line before a column, the word there, and the rest. Columns count characters from 1. */
  function split(text = "", column) {
    const before = [...text].slice(0, column - 1).join("");
    const [word] = text.slice(before.length).match(/^[$@]?[\p{L}\p{N}_]+|^.?/u);
    return [before, word, text.slice(before.length + word.length)];
  }

  // An invisible copy of the line lies under the real one, so the underline is in place whatever the line holds.
  function mark(all, { line, column, severity, message }) {
    const [before, word, after] = split(all[line - 1], column);
    const element = h("pre", { class: severity }, before, h("u", {}, word || " "), after, h("i", {}, message));
    element.style.top = `${line - 1}lh`;
    return element;
  }

  return {
    element: h("div", { class: "code" }, h("div", {}, gutter), h("div", {}, marks, input)),
    get text() {
      return input.value;
    },
    set text(text) {
      input.value = text;
      edited();
    },
    /** Marks the first diagnostic of each line. */
    mark(diagnostics) {
      const [all, byLine] = [
        lines(),
        Map.groupBy(
          diagnostics.filter(({ line }) => line),
          ({ line }) => line,
        ),
      ];
      fill(
        marks,
        [...byLine.values()].slice(0, MOST_MARKS).map(([first]) => mark(all, first)),
      );
    },
    /** Selects the place of a diagnostic. */
    goTo({ line, column }) {
      const [before, word] = split(lines()[line - 1], column);
      const start = lines()
        .slice(0, line - 1)
        .reduce((sum, text) => sum + text.length + 1, before.length);
      input.setSelectionRange(start, start + word.length);
      input.focus();
    },
  };
}
