/** @import { Turn } from "../../antiphon.js" */
/** @import { Child } from "../dom.js" */
import { fill, h, reveal } from "../dom.js";
import { millis, words } from "../format.js";
import { SOURCES, VERDICTS, faultName } from "./stages.js";
import { traceLink } from "./trace-link.js";
import { waterfall } from "./waterfall.js";

/** @param {string} verdict */
export function verdictPill(verdict) {
  return h("span", { class: `pill ${verdict}`, title: VERDICTS[verdict] }, words(verdict));
}

/** Whose fault a late turn was, and why. @param {Turn} turn */
export function lateness({ fault, explanation }) {
  return [fault && h("b", { class: "fault" }, `Fault: ${faultName(fault)}. `), h("span", {}, explanation)];
}

/** @param {number} ms @param {string} label */
function figure(ms, label) {
  return [h("b", {}, `${millis(ms)} ms`), ` ${label}`];
}

/** Where the reply came from, the tools that it ran, and what it achieved. @param {Turn} turn */
function origin({ source, step, tools = [], outcome }) {
  // The waterfall already says that a plain reply came from the LLM.
  if (["prompt", "llm"].includes(source) && !tools.length && !outcome) return [];
  const tag = (/** @type {string} */ kind, /** @type {Child[]} */ ...parts) =>
    h("span", { class: `tag ${kind}` }, ...parts);
  return [
    source !== "prompt" && tag("source", SOURCES[source] ?? words(source), step && h("code", {}, step)),
    ...tools.map(({ name, result }) => tag("tool", "Tool", h("code", {}, name), words(result))),
    outcome && tag("outcome met", "Outcome", h("b", {}, words(outcome))),
  ];
}

/** @typedef {(turn: Turn) => Child[]} Explain A summary and what it opens, or nothing. */

/** One turn: what each side said, and where the time went. */
export class TurnView {
  #caller = h("p", { class: "line", hidden: "" });
  #agent = h("p", { class: "line", hidden: "" });
  #origin = h("p", { class: "origin", hidden: "" });
  #timing = h("div", { class: "timing", hidden: "" });
  #heard = h("span", { class: "heard", hidden: "" });
  #details = h("details", { class: "insight", hidden: "" });
  #callerName;
  #explain;
  element = h("li", { class: "turn" }, this.#caller, this.#agent, this.#origin, this.#details, this.#timing);

  /** @param {string} callerName @param {Explain} [explain] */
  constructor(callerName, explain) {
    this.#callerName = callerName;
    this.#explain = explain;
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

  showDetails() {
    this.#details.open = true;
  }

  /** Shows the latency that this browser measured. @param {number} ms */
  heardAfter(ms) {
    reveal(this.#heard, ...figure(ms, "in this browser"));
  }

  /** @param {Turn} turn @param {boolean} final */
  show(turn, final) {
    this.callerSaid(turn.caller_text, { keys: turn.keys });
    this.agentSaid(turn.agent_text, { playing: !final, cut: turn.interrupted });
    reveal(this.#origin, ...origin(turn));
    reveal(this.#details, ...(this.#explain?.(turn) ?? []));
    const { latency_ms: latency, answer_ms: answer } = turn;
    if (latency === null) return reveal(this.#timing);
    const summary = h(
      "div",
      { class: "summary" },
      turn.budget && verdictPill(turn.budget),
      h("span", { class: "served" }, ...figure(latency, "at the server")),
      answer !== null && answer > latency + 1 && h("span", {}, ...figure(answer, "to the answer")),
      this.#heard,
      traceLink(turn.trace_id),
    );
    reveal(this.#timing, summary, waterfall(turn), turn.explanation && h("p", { class: "why" }, ...lateness(turn)));
  }
}
