// Why the agent said what it said in one turn.

/** @import { CallRecord, ToolRun, Turn } from "../../antiphon.js" */
/** @import { Child } from "../dom.js" */
import { h, terms } from "../dom.js";
import { counted, words } from "../format.js";
import { data } from "./data.js";

/** @param {string} summary @param {Child} content */
const folded = (summary, content) => h("details", {}, h("summary", {}, summary), content);

/** @param {ToolRun} tool @returns {[string, Child]} */
function run({ name, arguments: given, result, status, rows, detail, cut, writes }) {
  const ending = `${words(result)}${status && String(status) !== result ? ` (HTTP ${status})` : ""}`;
  const parts = [
    h("p", {}, h("code", {}, name), ` → ${ending}`, detail && `: ${detail}`),
    data(given),
    rows.length > 0 && folded(`Returned ${counted(rows.length, "row")}`, data(rows)),
    cut && h("p", { class: "faint" }, "The rest was too large to keep."),
  ];
  return [writes ? "Change" : "Look-up", h("div", { class: "run" }, ...parts)];
}

/** @param {Turn} turn @param {CallRecord} call @returns {Child[]} */
export function insight(turn, call) {
  const { asked, step, scores, tools = [], llm_requests: requests } = turn;
  if (!turn.caller_text && !turn.keys && !tools.length && !step) return [];
  const code = (/** @type {string | null | undefined} */ text) => text && h("code", {}, text);
  const request = (/** @type {unknown} */ body, /** @type {number} */ at) =>
    folded(`Request ${at + 1}`, h("pre", {}, JSON.stringify(body, null, 2)));
  const command = `antiphon test --from-call ${call.id} --wrong ${turn.id}`;
  const entries = terms("entries", [
    ["Answering", code(asked)],
    ["Understood", data(turn.understood)],
    ["Best matches", data(Object.fromEntries(scores.map(({ topic, score }) => [topic, score.toFixed(2)])))],
    ...tools.map(run),
    ["Sent to the LLM", requests.length > 0 && h("div", {}, ...requests.map(request))],
    ["Then asked", code(step)],
    ["Transfer to", [turn.target, turn.target_uri].filter(Boolean).join(", ")],
    ["Keys sent", turn.keys_sent],
    ["Language", call.turns.some(({ language }) => language && language !== "en") && turn.language],
    ["If this is wrong", turn.source !== "prompt" && h("code", { class: "command" }, command)],
  ]);
  return [h("summary", {}, "What it understood and did"), entries];
}
