// Calling the server.

import { askForToken, token } from "../parts/token.js";

/** Reads JSON. A number that JavaScript would change, such as `1.0` or a long integer, keeps its text. */
export const parse = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    typeof value === "number" && source !== undefined && source !== String(value) ? JSON.rawJSON(source) : value,
  );

/** A header holds bytes, and the server reads them as UTF-8. */
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** Makes a request, and gives its JSON reply. A refusal is thrown, with its `status` and `diagnostics`. */
export async function call(method, path, { query = {}, body, reason } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  for (;;) {
    const offered = token();
    const headers = {
      ...(offered && { authorization: `Bearer ${asHeader(offered)}` }),
      ...(reason && { "weir-reason": asHeader(reason) }),
    };
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const response = await fetch(`${path}?${search}`, { method, headers, body: text, cache: "no-store" }).catch(() => {
      throw new Error("The server cannot be reached.");
    });
    const reply = parse(await response.text());
    if (response.ok) return reply;
    if (response.status !== 401) {
      throw Object.assign(new Error(reply.error), { status: response.status, diagnostics: reply.diagnostics });
    }
    if (token() === offered) await askForToken();
  }
}

export const get = (path, query) => call("GET", path, { query });

/** A tag for paths, which encodes the names in them. */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));
