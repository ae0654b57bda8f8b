// The three headline tiles.

/** @import { Stats } from "../api.js" */
import { empty, h, terms } from "../dom.js";
import { counted, millis, percent } from "../format.js";
import { VERDICTS, faultName } from "../turn/stages.js";

/** The server's figures cover no more. */
const MOST_CALLS = 1000;

const nothingYet = () => [empty("No turns in this period.")];

/** @param {string} figure @param {string} caption */
function headline(figure, caption) {
  return h("p", { class: "headline" }, h("b", {}, figure), ` ${caption}`);
}

/** @param {[className: string, count: number][]} parts */
function shares(parts) {
  const bars = parts.map(([name, count]) => count > 0 && h("span", { class: name, "--share": count }));
  return h("div", { class: "shares" }, ...bars);
}

/** @param {Stats} stats @param {number} budget */
export function latencyTile({ latency, calls }, budget) {
  if (!latency) return nothingYet();
  return [
    headline(`${millis(latency.p50)} ms`, "at the median"),
    range(latency, budget),
    terms("facts", [
      ["p95", `${millis(latency.p95)} ms`],
      ["p99", `${millis(latency.p99)} ms`],
      ["Turns", latency.count.toLocaleString("en")],
      ["Calls", `${calls >= MOST_CALLS ? "newest " : ""}${calls.toLocaleString("en")}`],
    ]),
  ];
}

/**
 * The three quantiles as bars, darkest first, with a mark at the limit.
 * @param {{p50: number, p95: number, p99: number}} quantiles
 * @param {number} limit
 */
export function range({ p50, p95, p99 }, limit) {
  const full = Math.max(p99, limit * 1.25);
  const bars = [p99, p95, p50].map((ms) => h("span", { "--share": ms / full }));
  const mark = h("i", { "--share": limit / full });
  return h("div", { class: "range", title: `p50, p95 and p99 against ${millis(limit)} ms` }, ...bars, mark);
}

/** @param {Stats} stats */
export function verdictTile({ verdicts, faults }) {
  const total = Object.values(verdicts).reduce((sum, count) => sum + count, 0);
  if (!total) return nothingYet();
  const counts = Object.keys(VERDICTS).map((name) => /** @type {[string, number]} */ ([name, verdicts[name] ?? 0]));
  const legend = counts.map(([name, count]) =>
    h("div", { title: VERDICTS[name] }, h("dt", { class: `key ${name}` }, name), h("dd", {}, percent(count, total))),
  );
  const blamed = Object.entries(faults)
    .sort(([, a], [, b]) => b - a)
    .map(([name, count]) => `${faultName(name)} (${count})`);
  return [
    headline(percent(verdicts.met ?? 0, total), `of ${counted(total, "turn")} met`),
    shares(counts),
    h("dl", { class: "facts" }, ...legend),
    blamed.length > 0 && h("p", { class: "faint blame" }, `Late because of ${blamed.join(", ")}.`),
  ];
}

/** @param {Stats} stats */
export function speculationTile({ speculation: { turns, hits, attempts, saved_ms, wasted_tokens, wasted_ms } }) {
  if (!turns) return nothingYet();
  const each = (/** @type {number} */ sum) => (sum / turns).toLocaleString("en", { maximumFractionDigits: 1 });
  return [
    headline(`${millis(saved_ms / turns)} ms`, "saved a turn"),
    shares([
      ["hit", hits],
      ["rest", turns - hits],
    ]),
    terms("facts", [
      ["Hits", percent(hits, turns)],
      ["Tries a turn", each(attempts)],
      ["Waste a turn", `${each(wasted_tokens)} tokens, ${millis(wasted_ms / turns)} ms`],
    ]),
  ];
}
