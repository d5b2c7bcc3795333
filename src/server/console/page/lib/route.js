// The address: `#/view?parameters`.

export function href(view, parameters = {}) {
  const search = String(new URLSearchParams(parameters));
  return `#/${view}${search && "?"}${search}`;
}

export function route() {
  const [, view, search] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { view, parameters: Object.fromEntries(new URLSearchParams(search)) };
}
