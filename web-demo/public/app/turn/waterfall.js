// A turn's six stages on one time axis, whose zero is the caller's last speech sample.

/** @import { Stage, Turn } from "../../antiphon.js" */
/** @typedef {Pick<Turn, "stages" | "budget_ms" | "latency_ms" | "speculation" | "tools">} Timing */
/** @typedef {(className: string, from: number, to?: number, label?: Node | string) => HTMLElement} Place */
import { h } from "../dom.js";
import { counted, millis, words } from "../format.js";
import { ACTIONS, STAGES, isLate } from "./stages.js";

/** Whether any of it is after the last word. @param {{start_ms: number, duration_ms: number}} span */
const isOnAxis = (span) => span.start_ms + span.duration_ms > 0;

/**
 * The times at the two edges. Work on a long utterance may begin seconds early, and is cut off.
 * @param {Timing} timing
 */
function extent({ stages, budget_ms, latency_ms, speculation }) {
  const spans = [...Object.values(stages), ...(speculation?.lost.filter(isOnAxis) ?? [])];
  const last = Math.max(budget_ms, latency_ms ?? 0, ...spans.map((span) => span.start_ms + span.duration_ms));
  const first = Math.max(-last / 3, Math.min(0, ...spans.map((span) => span.start_ms)));
  return { first, last: last + (last - first) * 0.04 };
}

/** @param {Timing} timing @returns {Place} */
function placer(timing) {
  const { first, last } = extent(timing);
  const share = (/** @type {number} */ ms) => Math.min(1, Math.max(0, (ms - first) / (last - first)));
  return (className, from, to = from, label) =>
    h("span", { class: className, "--from": share(from), "--to": share(to) }, label);
}

/** @param {string} className @param {Node | string} name @param {(Node | false)[]} marks @param {(Node | string)[]} value */
function row(className, name, marks, value) {
  return h(
    "div",
    { class: `row ${className}`, role: "listitem" },
    h("span", { class: "name" }, name),
    h("span", { class: "track" }, ...marks),
    h("span", { class: "value" }, ...value),
  );
}

/** @param {(typeof STAGES)[number]} kind @param {Stage} stage @param {Place} place */
function stageRow({ span, label, key }, stage, place) {
  const name = h("span", {}, label, h("code", {}, span));
  if (stage.skipped) return row(`stage ${key} skipped`, name, [], ["skipped"]);
  const [start, end, ceiling] = [stage.start_ms, stage.start_ms + stage.duration_ms, stage.start_ms + stage.ceiling_ms];
  const late = isLate(stage.duration_ms, stage.ceiling_ms);
  const marks = [place("ceiling", start, ceiling), place("bar", start, end), late && place("bar over", ceiling, end)];
  const value = [h("b", {}, millis(stage.duration_ms)), ` / ${millis(stage.ceiling_ms)}`];
  const element = row(`stage ${key}${late ? " late" : ""}`, name, marks, value);
  const action = stage.action && (ACTIONS[stage.action] ?? words(stage.action));
  element.title = [stage.provider, stage.model, action].filter(Boolean).join(" · ");
  return element;
}

/** A tool that outlasts the first sound runs off the edge, so that the stages keep their scale. @param {Timing} timing @param {Place} place */
function toolRows({ tools = [] }, place) {
  return tools.map(({ name, start_ms, duration_ms }) => {
    const bar = place("bar", start_ms, start_ms + duration_ms);
    return row("tool", h("span", {}, "Tool", h("code", {}, name)), [bar], [h("b", {}, millis(duration_ms))]);
  });
}

/** @param {Timing} timing @param {Place} place */
function speculationRows({ speculation, stages }, place) {
  if (!speculation) return [];
  const rows = speculation.lost.filter(isOnAxis).map((lost) => {
    const name = h("span", {}, "Lost attempt", h("small", {}, words(lost.reason)));
    const bar = place("bar", lost.start_ms, lost.start_ms + lost.duration_ms);
    return row("lost", name, [bar], [millis(lost.duration_ms)]);
  });
  const earlier = speculation.lost.filter((lost) => !isOnAxis(lost));
  if (earlier.length) {
    const name = h("span", {}, "Lost earlier", h("small", {}, counted(earlier.length, "attempt")));
    rows.unshift(row("lost", name, [], [millis(earlier.reduce((sum, lost) => sum + lost.duration_ms, 0))]));
  }
  const vad = stages["vad.silence"];
  if (speculation.hit && speculation.saved_ms >= 1 && vad) {
    const commit = vad.start_ms + vad.duration_ms;
    const name = h("span", {}, "Time saved", h("small", {}, "by speculation"));
    const bar = place("bar", commit - speculation.saved_ms, commit);
    rows.push(row("saved", name, [bar], [h("b", {}, millis(speculation.saved_ms))]));
  }
  return rows;
}

/** @param {Timing} timing */
export function waterfall(timing) {
  const place = placer(timing);
  const { budget_ms: budget, latency_ms: latency, stages } = timing;
  const { first, last } = extent(timing);
  const crowded = budget / (last - first) < 0.3;
  const rules = h(
    "div",
    { class: "rules" },
    place("rule zero", 0, budget, h("span", {}, "last word")),
    place(`rule budget${crowded ? " early" : ""}`, budget, budget, `${millis(budget)} ms`),
    latency !== null && place("rule sound", latency),
  );
  const rows = STAGES.flatMap((kind) => {
    const stage = stages[kind.span];
    return stage ? stageRow(kind, stage, place) : [];
  });
  return h(
    "div",
    { class: "waterfall" },
    rules,
    h("span", { class: "units" }, "ms / ceiling"),
    h(
      "div",
      { role: "list", "aria-label": "Stages" },
      ...rows,
      ...toolRows(timing, place),
      ...speculationRows(timing, place),
    ),
  );
}
