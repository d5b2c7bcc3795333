// The form in which a change is previewed, applied and taken back.

import { attempt, button, card, field, fill, h, notice } from "../lib/dom.js";
import { count, shorten } from "../lib/format.js";
import { preview } from "./preview.js";

/**
 * `inputs` are the form's own fields, by label, and `read` gives the change that they hold. For a change, `proposal`
 * gives what to preview, `apply` makes it, `inverse` reads the change that would take it back, and `describe` names it.
 */
export function changeForm({ inputs, read, proposal, apply, inverse, describe }) {
  const [reason, outcome] = [h("input", { placeholder: "Optional" }), h("div", { class: "outcome", role: "status" })];

  async function make(change) {
    const back = await inverse(change);
    const { position, warnings = [] } = await apply(change, reason.value.trim());
    reason.value = "";
    const again = button(`Set ${shorten(describe(back), 40)} again`, async () => {
      await attempt(outcome, "Applying…", () => make(back));
      outcome.querySelector("button")?.focus();
    });
    return [
      notice("done", h("span", {}, `Applied at position ${count(position)}, to every later event.`), again),
      warnings.map(({ message }) => notice("warning", message)),
    ];
  }

  // Enter previews, so that nothing is applied by a slip.
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(outcome, "Replaying the journal…", async () => preview(proposal(read())));
  };
  const forgetPreview = () => outcome.querySelector(".preview") && fill(outcome);
  const fields = Object.entries(inputs).map(([label, input]) => field(label, input));
  fields.forEach((one) => one.addEventListener("input", forgetPreview));
  const applying = button("Apply", () => attempt(outcome, "Applying…", async () => make(read())), { class: "primary" });
  const actions = h("div", { class: "actions" }, h("button", {}, "Preview"), applying);
  const form = h("form", { class: "fields", onsubmit }, fields, field("Reason", reason), actions);

  return {
    element: card("Change", null, form, outcome),
    /** Applies a change that is not in the fields. */
    apply: (change) => attempt(outcome, "Applying…", () => make(change)),
    /** Brings the user to the fields, after something was put into them. */
    focus() {
      forgetPreview();
      Object.values(inputs).at(-1).focus();
    },
  };
}

export const textInput = (placeholder, isLong) =>
  h("input", { class: isLong ? "mono long" : "mono", spellcheck: "false", autocomplete: "off", placeholder });

/** Shows the present value in a field, unless the user has put something else there. */
export function follow(input, text) {
  const isUntouched = input.value === input.defaultValue;
  input.defaultValue = text;
  if (isUntouched) input.value = text;
}
