// The server's token, which is kept only for as long as the tab is open.

import { field, h, notice } from "../lib/dom.js";

const KEY = "weir-token";
let asking;

export const token = () => sessionStorage.getItem(KEY);

/** Waits until the user has given a token. */
export function askForToken() {
  return (asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", required: true, autocomplete: "off" });
    const form = h(
      "form",
      { method: "dialog", class: "stack" },
      h("h1", {}, "This server needs its token"),
      h("p", { class: "muted" }, "It is the one in WEIR_TOKEN, --token or --token-file."),
      token() && notice("error", "The server did not accept that token."),
      field("Token", input),
      h("button", { class: "primary" }, "Connect"),
    );
    const onclose = () => {
      if (input.value) sessionStorage.setItem(KEY, input.value.trim());
      dialog.remove();
      asking = undefined;
      resolve();
    };
    const dialog = h("dialog", { onclose, "aria-label": "Sign in" }, form);
    document.body.append(dialog);
    dialog.showModal();
  }));
}
