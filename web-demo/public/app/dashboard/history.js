// The list of calls, and the slow turns among the newest.

/** @import { CallRecord } from "../../antiphon.js" */
import { readCalls } from "../api.js";
import { byId, empty, fill, h, table } from "../dom.js";
import { callAddress, caller, counted, length, millis, outcome, when, words } from "../format.js";
import { verdictPill } from "../turn/turn-view.js";

const PAGE = 20;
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
  return outcome(call) ? h("b", {}, outcome(call)) : words(call.end_cause ?? "");
}

/** @param {CallRecord} call */
function row(call) {
  const opening = call.turns.find((turn) => turn.caller_text)?.caller_text;
  return [
    h("a", { href: callAddress(call.id) }, when(call.started_at)),
    `${caller(call)} → ${call.agent}`,
    h("span", { class: opening ? null : "faint" }, opening ?? "Nothing said"),
    sketch(call),
    length(call),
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
      h("p", {}, turn.explanation),
    );
  });
  return items.length ? h("ul", { class: "items" }, ...items) : empty("None in the latest calls.");
}

const agent = () => byId("stats-agent", HTMLSelectElement).value;
const search = () => byId("search", HTMLInputElement).value.trim();
/** Changes when the list should hold other calls. */
const filter = () => `${agent()} ${search()}`;

export const newestCalls = () => readCalls({ limit: String(PAGE), agent: agent() });

export class History {
  /** @type {CallRecord[]} */
  #calls = [];
  #filter = "";
  #more = false;

  /** Shows the newest calls that match, and keeps the older ones that were asked for. @param {CallRecord[]} [newest] */
  async refresh(newest) {
    const asked = filter();
    const page = newest && !search() ? newest : await readCalls({ limit: String(PAGE), agent: agent(), q: search() });
    if (asked !== filter()) return;
    const paged = asked === this.#filter && this.#calls.length > PAGE;
    const joint = paged ? this.#calls.findIndex((call) => call.id === page.at(-1)?.id) : -1;
    if (joint < 0) this.#more = page.length === PAGE;
    this.#calls = [...page, ...(joint < 0 ? [] : this.#calls.slice(joint + 1))];
    this.#filter = asked;
    this.#draw();
  }

  async showOlder() {
    const [asked, before] = [filter(), this.#calls.at(-1)?.id];
    const page = await readCalls({ limit: String(PAGE), agent: agent(), q: search(), before });
    if (asked !== this.#filter || before !== this.#calls.at(-1)?.id) return;
    this.#calls.push(...page);
    this.#more = page.length === PAGE;
    this.#draw();
  }

  #draw() {
    /** @type {[string, string?][]} */
    const columns = [["Started", "tight"], ["Call", "tight roomy"], ["First words", "opening"], ["Turns"], ["Length", "number roomy"], ["Ending", "tight roomy"]]; // prettier-ignore
    const none = search() ? `No call matches “${search()}”.` : "No calls yet.";
    fill(byId("history"), this.#calls.length ? table(columns, this.#calls.map(row)) : empty(none));
    byId("older").hidden = !this.#more;
  }
}
