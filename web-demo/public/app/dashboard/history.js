// The list of calls, and the slow turns among the newest.

/** @import { CallRecord } from "../../antiphon.js" */
import { readCalls } from "../api.js";
import { describeSearch, findCalls, searchKey } from "../desk/finder.js";
import { byId, empty, fill, h, table } from "../dom.js";
import { callAddress, caller, cause, counted, length, millis, when, words } from "../format.js";
import { lateness, verdictPill } from "../turn/turn-view.js";

const PAGE = 10;
/** Slow turns are looked for in this many. */
const NEWEST = 20;
const SLOW_TURNS_SHOWN = 3;
const TURNS_SKETCHED = 16;

/** A small bar for each turn. @param {CallRecord} call */
function sketch(call) {
  const timed = call.turns.filter((turn) => turn.budget);
  const met = timed.filter((turn) => turn.budget === "met").length;
  const bars = timed.slice(-TURNS_SKETCHED).map((turn) => {
    return h("span", { class: turn.budget, "--share": Math.min(1, (turn.latency_ms ?? 0) / turn.budget_ms / 1.5) });
  });
  const label = `${met} of ${counted(timed.length, "turn")} met`;
  return h("div", { class: "sketch", role: "img", "aria-label": label, title: label }, ...bars);
}

/** @param {CallRecord} call */
function ending(call) {
  const stopped = call.gave_up_at && h("small", { class: "gave-up" }, `gave up at ${call.gave_up_at}`);
  return h("div", {}, call.outcome ? h("b", {}, words(call.outcome)) : cause(call.end_cause), stopped);
}

/** @param {CallRecord} call */
function row(call) {
  const opening = call.turns.find((turn) => turn.caller_text)?.caller_text;
  return [
    h(
      "div",
      {},
      h("a", { href: callAddress(call.id) }, when(call.started_at)),
      h("small", {}, length(call), call.node && ` on ${call.node}`),
    ),
    h("div", {}, caller(call), h("small", {}, `${call.direction === "out" ? "called by" : "to"} ${call.agent}`)),
    h("span", { class: opening ? null : "faint" }, opening ?? "Nothing said"),
    sketch(call),
    call.ended_at ? ending(call) : h("span", { class: "pill met" }, "live"),
  ];
}

/** @param {CallRecord[]} calls Newest first. */
export function slowTurns(calls) {
  const slow = calls.flatMap((call) =>
    call.turns.toReversed().flatMap((turn) => (turn.explanation ? { call, turn } : [])),
  );
  const items = slow.slice(0, SLOW_TURNS_SHOWN).map(({ call, turn }) => {
    const link = h(
      "a",
      { href: callAddress(call.id, turn.id) },
      `${millis(turn.answer_ms ?? turn.latency_ms ?? 0)} ms`,
    );
    const time = h("span", { class: "faint" }, when(call.started_at));
    return h(
      "li",
      {},
      h("p", { class: "heading" }, verdictPill(turn.budget ?? "missed"), link, time),
      h("p", {}, ...lateness(turn)),
    );
  });
  return items.length ? h("ul", { class: "items" }, ...items) : empty("None in the latest calls.");
}

export const newestCalls = () =>
  readCalls({ limit: String(NEWEST), agent: byId("stats-agent", HTMLSelectElement).value });

export class History {
  /** @type {CallRecord[]} */
  #calls = [];
  #filter = "";
  #more = false;

  /** Shows the newest calls that match, and keeps the older ones that were asked for. @param {CallRecord[]} [newest] */
  async refresh(newest) {
    const asked = searchKey();
    const page = newest && !describeSearch() ? newest.slice(0, PAGE) : await findCalls(PAGE);
    if (asked !== searchKey()) return;
    const paged = asked === this.#filter && this.#calls.length > PAGE;
    const joint = paged ? this.#calls.findIndex((call) => call.id === page.at(-1)?.id) : -1;
    if (joint < 0) this.#more = page.length === PAGE;
    this.#calls = [...page, ...(joint < 0 ? [] : this.#calls.slice(joint + 1))];
    this.#filter = asked;
    this.#draw();
  }

  async showOlder() {
    const [asked, before] = [searchKey(), this.#calls.at(-1)?.id];
    const page = await findCalls(PAGE, before);
    if (asked !== this.#filter || before !== this.#calls.at(-1)?.id) return;
    this.#calls.push(...page);
    this.#more = page.length === PAGE;
    this.#draw();
  }

  #draw() {
    /** @type {[string, string?][]} */
    const columns = [["Started", "started"], ["Who", "who"], ["First words", "opening"], ["Turns", "roomy"], ["Ending", "ending"]]; // prettier-ignore
    const none = describeSearch() ? `No call matches ${describeSearch()}.` : "No calls yet.";
    fill(byId("history"), this.#calls.length ? table(columns, this.#calls.map(row)) : empty(none));
    byId("older").hidden = !this.#more;
  }
}
