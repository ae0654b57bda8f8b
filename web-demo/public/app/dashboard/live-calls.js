/** @import { CallRecord, ServerEvent } from "../../antiphon.js" */
import { byId, empty, fill, h } from "../dom.js";
import { callAddress, length, parties } from "../format.js";

/** The rest are counted, and found under Calls. */
const MOST_SHOWN = 8;

/** The calls in progress, each with its latest words. */
export class LiveCalls {
  /** @type {Map<string, {call: CallRecord, item: HTMLElement, time: HTMLElement, said: HTMLElement}>} */
  #calls = new Map();
  /** Words that came while the list of calls was being read. @type {Map<string, ["caller" | "agent", string]>} */
  #early = new Map();

  /** @param {CallRecord[]} calls Newest first. */
  reset(calls) {
    const ids = new Set(calls.map((call) => call.id));
    for (const id of this.#calls.keys()) if (!ids.has(id)) this.#calls.delete(id);
    for (const call of calls.toReversed()) this.#add(call);
    for (const [id, words] of [...this.#early]) this.#say(id, ...words);
    this.#early.clear();
    this.#draw();
  }

  /** @param {ServerEvent} event */
  take(event) {
    if (event.type === "caller_words" || event.type === "agent_words") {
      this.#say(event.call_id, event.type === "caller_words" ? "caller" : "agent", event.text);
    } else if (event.type === "turn" && event.final && event.turn.agent_text) {
      // A dashboard that was opened in the middle of this turn has missed its words.
      if (!this.#calls.get(event.call_id)?.said.hasChildNodes())
        this.#say(event.call_id, "agent", event.turn.agent_text);
    } else if (event.type === "call") {
      this.#add(event.call);
      this.#draw();
    } else if (event.type === "ended") {
      this.#calls.delete(event.call.id);
      this.#early.delete(event.call.id);
      this.#draw();
    }
  }

  tick() {
    for (const { call, time } of this.#calls.values()) time.textContent = length(call);
  }

  /** @param {CallRecord} call */
  #add(call) {
    if (this.#calls.has(call.id)) return;
    const [time, said] = [h("span", { class: "faint" }, length(call)), h("p", { class: "latest" })];
    const link = h("a", { href: callAddress(call.id) }, parties(call));
    const node = call.node && h("small", { class: "faint" }, `on ${call.node}`);
    const item = h("li", {}, h("p", { class: "heading" }, h("span", { class: "dot" }), link, time), node, said);
    this.#calls.set(call.id, { call, item, time, said });
    const last = call.turns.at(-1);
    if (last?.agent_text) this.#say(call.id, "agent", last.agent_text);
  }

  /** @param {string} id @param {"caller" | "agent"} speaker @param {string} text */
  #say(id, speaker, text) {
    const said = this.#calls.get(id)?.said;
    if (said) fill(said, h("span", { class: `speaker ${speaker}` }, speaker), " ", text);
    else this.#early.set(id, [speaker, text]);
  }

  #draw() {
    const items = [...this.#calls.values()].map(({ item }) => item).reverse();
    const more = items.length > MOST_SHOWN && h("p", { class: "faint" }, `and ${items.length - MOST_SHOWN} more`);
    byId("live-count").textContent = String(items.length);
    fill(
      byId("live"),
      items.length ? h("ul", { class: "items" }, ...items.slice(0, MOST_SHOWN)) : empty("Nobody is on a call."),
      more,
    );
  }
}
