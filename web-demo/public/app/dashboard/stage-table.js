/** @import { StageStats } from "../api.js" */
import { empty, h, table } from "../dom.js";
import { millis, words } from "../format.js";
import { ACTIONS, STAGES, isLate } from "../turn/stages.js";
import { range } from "./tiles.js";

/** @param {StageStats} stats */
function row(stats) {
  const kind = STAGES.find(({ span }) => span === stats.stage);
  const provider = [stats.provider, stats.model?.split("/").at(-1)].filter(Boolean).join(" · ");
  const actions = Object.entries(stats.actions).map(([name, count]) => `${ACTIONS[name] ?? words(name)} ×${count}`);
  const quantile = (/** @type {number} */ ms) =>
    h("span", { class: isLate(ms, stats.ceiling_ms) ? "late" : null }, millis(ms));
  return [
    h(
      "div",
      {},
      h("b", {}, kind?.label ?? stats.stage),
      h("code", {}, stats.stage),
      provider && h("small", {}, provider),
    ),
    h(
      "div",
      { class: kind?.key },
      range(stats, stats.ceiling_ms),
      actions.length > 0 && h("small", {}, actions.join(", ")),
    ),
    ...[stats.p50, stats.p95, stats.p99].map(quantile),
    h("span", { class: "faint" }, millis(stats.ceiling_ms)),
  ];
}

/** A row for each stage and provider, in the order of a turn. @param {StageStats[]} stages */
export function stageTable(stages) {
  if (!stages.length) return empty("Each stage's times appear here after the first turn.");
  const order = (/** @type {StageStats} */ stats) => STAGES.findIndex(({ span }) => span === stats.stage);
  return table(
    [["Stage, in ms"], ["Against its ceiling", "chart roomy"], ["p50", "number"], ["p95", "number"], ["p99", "number"], ["Ceiling", "number"]], // prettier-ignore
    stages.toSorted((a, b) => order(a) - order(b)).map(row),
  );
}
