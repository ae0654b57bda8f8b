// What the period's calls came to. Each figure lists its calls when it is pressed.

/** @import { Count, Query } from "../api.js" */
import { readOutcomes } from "../api.js";
import { button, byId, empty, h, redraw } from "../dom.js";
import { cause, counted, words } from "../format.js";
import { narrowTo } from "./finder.js";

const MOST_STEPS = 6;
const agents = byId("stats-agent", HTMLSelectElement);
const period = byId("stats-window", HTMLSelectElement);

/** @typedef {{text: string, calls: number, tone: string, label: string, query: Query}} Bar */

/** @param {string} id @param {Bar[]} bars @param {string} none */
function draw(id, bars, none) {
  const most = Math.max(...bars.map(({ calls }) => calls));
  const item = (/** @type {Bar} */ { text, calls, tone, label, query }) => {
    const list = () => {
      const since = new Date(Date.now() - Number(period.value) * 1000).toISOString();
      narrowTo(`${label}, ${period.selectedOptions[0]?.text.toLowerCase()}`, { ...query, since });
    };
    const parts = [h("span", {}, text), " ", h("b", {}, calls.toLocaleString("en"))];
    return h("li", { class: tone, "--share": calls / most }, button(list, {}, ...parts));
  };
  redraw(byId(id), bars, () => (bars.length ? h("ul", { class: "tally" }, ...bars.map(item)) : empty(none)));
}

/** @param {Count[]} counts @param {string} tone @param {(name: string) => [string, string, Query]} describe */
function bars(counts, tone, describe) {
  return counts.map(({ name, calls }) => {
    const [text, label, query] = describe(name);
    return { text, calls, tone, label, query };
  });
}

export async function showOutcomes() {
  const [agent, window] = [agents.value, period.value];
  const counts = await readOutcomes(agent, window);
  if (agent !== agents.value || window !== period.value) return;
  byId("ended-count").textContent = counts.calls ? `of ${counted(counts.calls, "call")}` : "";
  const reached = bars(counts.outcomes, "met", (outcome) => [
    words(outcome),
    `outcome “${words(outcome)}”`,
    { outcome },
  ]);
  const others = bars(counts.without_outcome, "vad", (end_cause) => {
    return [`none: ${cause(end_cause)}`, `no outcome, ${cause(end_cause)}`, { end_cause, outcome: "-" }];
  });
  draw("outcomes", [...reached, ...others], "No call has ended in this period.");

  const steps = counts.gave_up_at.slice(0, MOST_STEPS);
  const given = bars(steps, "missed", (gave_up_at) => [gave_up_at, `gave up at ${gave_up_at}`, { gave_up_at }]);
  draw("gave-up", given, "Nobody left a question unanswered.");

  const out = bars(counts.calls_out, "held", (end_cause) => {
    const text = end_cause === "caller_hung_up" ? "they hung up" : cause(end_cause);
    return [text, `calls out, ${text}`, { direction: "out", end_cause }];
  });
  draw("calls-out", out, "");
  byId("calls-out-card").hidden = !out.length;
}
