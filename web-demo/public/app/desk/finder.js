// Which calls the list should hold: those of a number or some words, of a time, or of one kind of ending.

/** @import { Query } from "../api.js" */
import { readCalls } from "../api.js";
import { byId } from "../dom.js";

const TYPING_PAUSE_MS = 200;
/** People remember when they called to within about this. */
const AROUND_MS = 30 * 60_000;
/** Digits among the marks that numbers are written with, perhaps with an extension. */
const NUMBER = /^(tel:)?[\s\p{P}+−]*(\d[\s\p{P}−]*){3,}((x|ext\.?|extension)\s*\d+)?$|^sips?:\+?\d+@/iu;
const form = byId("finder", HTMLFormElement);
const [search, day, around] = /** @type {const} */ ([
  byId("search", HTMLInputElement),
  byId("day", HTMLInputElement),
  byId("around", HTMLInputElement),
]);
const agent = () => byId("stats-agent", HTMLSelectElement).value;
/** Full-width digits become plain ones, and the unseen marks that contacts apps copy are dropped. */
const asNumber = () =>
  search.value
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .trim();

/** @type {{label: string, query: Query} | undefined} */
let kind;

/** In this browser's time zone. A time with no day is today's. */
function period() {
  if (!day.value && !around.value) return undefined;
  const start = day.value ? new Date(`${day.value}T00:00`) : new Date();
  const [hours = 0, minutes = 0] = around.value ? around.value.split(":").map(Number) : [];
  start.setHours(hours, minutes, 0, 0);
  if (Number.isNaN(start.getTime())) return undefined;
  const date = start.toLocaleDateString(undefined, { dateStyle: "medium" });
  const time = start.toLocaleTimeString(undefined, { timeStyle: "short" });
  const [since, until, label] = around.value
    ? [start.getTime() - AROUND_MS, start.getTime() + AROUND_MS, `within half an hour of ${time} on ${date}`]
    : [start.getTime(), new Date(start).setDate(start.getDate() + 1), `on ${date}`];
  return { label, query: { since: new Date(since).toISOString(), until: new Date(until).toISOString() } };
}

/** Empty when every call is wanted. */
export function describeSearch() {
  return [search.value.trim() && `“${search.value.trim()}”`, kind?.label, period()?.label].filter(Boolean).join(", ");
}

/** Changes when the list should hold other calls. */
export const searchKey = () => `${agent()} ${describeSearch()}`;

/** Newest first. @param {number} limit @param {string} [before] */
export async function findCalls(limit, before) {
  const query = { agent: agent(), limit: String(limit), before, ...kind?.query, ...period()?.query };
  const typed = search.value.trim();
  if (!NUMBER.test(asNumber())) return readCalls({ ...query, q: typed });
  // Digits may as well be a ticket's or a date, and be among what was said.
  const pages = await Promise.all([readCalls({ ...query, number: asNumber() }), readCalls({ ...query, q: typed })]);
  const calls = new Map(pages.flat().map((call) => [call.id, call]));
  return [...calls.values()].sort((a, b) => (a.id < b.id ? 1 : -1)).slice(0, limit);
}

/** Lists only calls of this kind. @param {string} label @param {Query} query */
export function narrowTo(label, query) {
  form.reset();
  kind = { label, query };
  form.dispatchEvent(new Event("input"));
  form.scrollIntoView({ block: "nearest" });
}

/** @param {() => void} onChange @param {AbortSignal} signal */
export function watchFinder(onChange, signal) {
  let typing = 0;
  const changed = (/** @type {Event} */ event) => {
    event.preventDefault();
    // Somebody who types a number wants that person's calls, whatever was clicked before.
    if (event.target === search) kind = undefined;
    byId("narrowed-to").textContent = describeSearch();
    byId("narrowed").hidden = !kind && !period();
    clearTimeout(typing);
    typing = setTimeout(onChange, TYPING_PAUSE_MS);
  };
  const widen = (/** @type {Event} */ event) => {
    form.reset();
    kind = undefined;
    changed(event);
    search.focus();
  };
  for (const name of ["input", "submit"]) form.addEventListener(name, changed, { signal });
  byId("widen").addEventListener("click", widen, { signal });
}
