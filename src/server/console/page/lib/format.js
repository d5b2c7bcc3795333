// Numbers, times and values as text.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);
export const compact = (number) => short.format(number);
export const signed = (number) => (number > 0 ? "+" : number < 0 ? "−" : "") + count(Math.abs(number));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const perSecond = (rate) => (rate === undefined ? "–" : `${compact(rate < 1000 ? Math.round(rate) : rate)}/s`);

/** A time of day, in the browser's zone. */
export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");

/** A time, with its date unless that is today's. */
export function moment(millis) {
  const date = new Date(millis);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? clock(millis) : `${date.toLocaleDateString("en-GB", { dateStyle: "medium" })} ${clock(millis)}`;
}

/** A value as JSON; none is "unset". */
export const literal = (value) => (value === undefined ? "unset" : JSON.stringify(value));

/** A value as JSON, but text without its quotes. */
export const plain = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** A name without its app. */
export const within = (app, name) => (name.startsWith(`${app}.`) ? name.slice(app.length + 1) : name);
