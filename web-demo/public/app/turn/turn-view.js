/** @import { Turn } from "../../antiphon.js" */
import { fill, h, reveal } from "../dom.js";
import { millis, words } from "../format.js";
import { VERDICTS } from "./stages.js";
import { traceLink } from "./trace-link.js";
import { waterfall } from "./waterfall.js";

/** @param {string} verdict */
export function verdictPill(verdict) {
  return h("span", { class: `pill ${verdict}`, title: VERDICTS[verdict] }, words(verdict));
}

/** @param {number} ms @param {string} label */
function figure(ms, label) {
  return [h("b", {}, `${millis(ms)} ms`), ` ${label}`];
}

/** One turn: what each side said, and where the time went. */
export class TurnView {
  #caller = h("p", { class: "line", hidden: "" });
  #agent = h("p", { class: "line", hidden: "" });
  #timing = h("div", { class: "timing", hidden: "" });
  #heard = h("span", { class: "heard", hidden: "" });
  #callerName;
  element = h("li", { class: "turn" }, this.#caller, this.#agent, this.#timing);

  /** @param {string} callerName */
  constructor(callerName) {
    this.#callerName = callerName;
  }

  /** @param {string} text @param {{partial?: boolean, keys?: string}} [how] */
  callerSaid(text, { partial = false, keys = "" } = {}) {
    const said = h(
      "span",
      { class: `said${partial ? " partial" : ""}`, dir: "auto" },
      text,
      keys && h("kbd", {}, keys),
    );
    fill(this.#caller, h("span", { class: "speaker caller" }, this.#callerName), said);
    this.#caller.hidden = !text && !keys;
  }

  /** @param {string} text @param {{playing?: boolean, cut?: boolean}} [how] */
  agentSaid(text, { playing = false, cut = false } = {}) {
    const mark = cut && h("span", { class: "cut" }, "cut off here");
    const said = h("span", { class: `said${playing ? " playing" : ""}`, dir: "auto" }, text, mark);
    fill(this.#agent, h("span", { class: "speaker agent" }, "Agent"), said);
    this.#agent.hidden = !text && !cut && !playing;
  }

  /** Shows the latency that this browser measured. @param {number} ms */
  heardAfter(ms) {
    reveal(this.#heard, ...figure(ms, "in this browser"));
  }

  /** @param {Turn} turn @param {boolean} final */
  show(turn, final) {
    this.callerSaid(turn.caller_text, { keys: turn.keys });
    this.agentSaid(turn.agent_text, { playing: !final, cut: turn.interrupted });
    const { latency_ms: latency, answer_ms: answer } = turn;
    if (latency === null) return reveal(this.#timing);
    const summary = h(
      "div",
      { class: "summary" },
      turn.budget && verdictPill(turn.budget),
      h("span", { class: "served" }, ...figure(latency, "at the server")),
      answer !== null && answer > latency + 1 && h("span", {}, ...figure(answer, "to the answer")),
      this.#heard,
      turn.source !== "llm" && h("span", {}, `from: ${words(turn.source)}`),
      traceLink(turn.trace_id),
    );
    reveal(this.#timing, summary, waterfall(turn), turn.explanation && h("p", { class: "why" }, turn.explanation));
  }
}
