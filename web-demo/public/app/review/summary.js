// A call at a glance: its facts, the messages that it left, and what it changed.

/** @import { CallRecord } from "../../antiphon.js" */
/** @import { Child } from "../dom.js" */
import { readMessages } from "../api.js";
import { drawMessages } from "../desk/messages.js";
import { attempt, byId, h, terms } from "../dom.js";
import { callAddress, cause, length, millis, percent, when, words } from "../format.js";
import { traceLink } from "../turn/trace-link.js";
import { data } from "./data.js";

/** As many as Git shows of a commit's. */
const HASH_SHOWN = 12;

/** @param {NonNullable<CallRecord["media"]>} media */
function quality({ codec, encryption, packets_lost, packets_received, jitter_ms, round_trip_ms, far_loss }) {
  const parts = [
    codec,
    encryption && "encrypted",
    `${percent(packets_lost, packets_lost + packets_received)} lost`,
    `${millis(jitter_ms)} ms jitter`,
    round_trip_ms !== null && `${millis(round_trip_ms)} ms round trip`,
    far_loss !== null && `${percent(far_loss, 1)} lost at their end`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** @param {CallRecord} call */
export function facts(call) {
  const { agent_hash: hash } = call;
  return terms("card facts", [
    ["Started", when(call.started_at)],
    ["Length", call.ended_at && length(call)],
    ["Answered by", call.answered_by && `a ${call.answered_by}`],
    ["Ending", call.ended_at ? cause(call.end_cause) : h("span", { class: "pill met" }, "live")],
    ["Outcome", words(call.outcome ?? "")],
    ["Gave up at", call.gave_up_at],
    ["Node", call.node],
    ["Media", call.media && quality(call.media)],
    ["Agent file", hash && h("code", { title: hash }, hash.slice(0, HASH_SHOWN))],
    ["Whole call", traceLink(call.trace_id)],
    ["Id", h("code", {}, call.id)],
  ]);
}

/** @param {CallRecord} call */
export function leftMessages(call) {
  if (!call.messages.length) return undefined;
  const list = h("div");
  /** @type {() => Promise<void>} */
  const refresh = async () => drawMessages(list, (await readMessages({ call_id: call.id })).messages, refresh);
  void attempt(refresh(), byId("review"));
  return h("section", { class: "card" }, h("h2", {}, "Left for staff"), list);
}

/** @param {Child} list */
const column = (list) => list && h("div", { class: "column" }, list);

/** @param {CallRecord} call */
export function summary(call) {
  /** @type {[string, Child][]} */
  const entries = [];
  for (const { id, tools = [] } of call.turns) {
    for (const { name, result, arguments: given } of tools.filter(({ writes }) => writes)) {
      const link = h("a", { href: callAddress(call.id, id) }, words(name));
      entries.push(["Change", h("div", {}, h("p", {}, link, ` → ${words(result)}`), data(given))]);
    }
  }
  for (const { name, target, method, result } of call.transfers) {
    entries.push([
      "Transfer",
      `${name ? `${words(name)}, ` : ""}${target}, by ${method}: ${cause(result) || "unfinished"}`,
    ]);
  }
  entries.push(["Collected", column(data(call.values))], ["Variables", data(call.variables)]);
  return (
    entries.some(([, value]) => value) &&
    h("section", { class: "card" }, h("h2", {}, "What happened"), terms("entries", entries))
  );
}
