// One call: its facts, its recording and its turns. A live call is followed as it goes.

/** @import { CallRecord } from "../../antiphon.js" */
import { follow, readCall } from "../api.js";
import { byId, empty, fill, h, terms } from "../dom.js";
import { caller, length, millis, outcome, percent, when, words } from "../format.js";
import { traceLink } from "../turn/trace-link.js";
import { Transcript } from "../turn/transcript.js";
import { player } from "./player.js";

/** @param {CallRecord} call */
function facts(call) {
  const { media } = call;
  const lost = media && percent(media.packets_lost, media.packets_lost + media.packets_received);
  return terms("card facts", [
    ["Started", when(call.started_at)],
    ["Length", call.ended_at && length(call)],
    ["Ending", call.ended_at ? words(call.end_cause ?? "") : h("span", { class: "pill met" }, "live")],
    ["Outcome", outcome(call)],
    ["Media", media && `${media.codec}, ${lost} lost, ${millis(media.jitter_ms)} ms jitter`],
    ["Whole call", traceLink(call.trace_id)],
    ["Id", h("code", {}, call.id)],
  ]);
}

/** @param {CallRecord} call @param {AbortSignal} signal */
function draw(call, signal) {
  const list = h("ol", { class: "transcript" });
  const transcript = new Transcript(list, "Caller");
  transcript.show(call);
  byId("review-title").textContent = `${caller(call)} → ${call.agent}`;
  const silent = call.ended_at && !call.turns.length;
  fill(
    byId("review-body"),
    facts(call),
    call.recorded && call.ended_at && player(call, transcript, signal),
    h("section", { class: "card turns", "aria-label": "Turns" }, silent ? empty("Nothing was said.") : list),
  );
  return transcript;
}

/** @param {CallRecord} call @param {Transcript} transcript @param {AbortSignal} signal */
function followLive({ id }, transcript, signal) {
  const over = new AbortController();
  signal.addEventListener("abort", () => over.abort());
  const update = (/** @type {CallRecord} */ call) => {
    if (over.signal.aborted) return;
    if (!call.ended_at) return transcript.show(call);
    over.abort();
    draw(call, signal);
  };
  void follow(
    over.signal,
    (event) => {
      if ("call_id" in event && event.call_id === id) transcript.take(event);
      else if (event.type === "ended" && event.call.id === id) update(event.call);
    },
    (connected) => connected && readCall(id).then(update, reportError),
  );
}

/** @param {string} id @param {string | undefined} turn One to scroll to. @param {AbortSignal} signal */
export async function showReview(id, turn, signal) {
  byId("review-title").textContent = "Call";
  fill(byId("review-body"));
  try {
    const call = await readCall(id);
    if (signal.aborted) return;
    const transcript = draw(call, signal);
    const wanted = call.turns.find((each) => String(each.id) === turn);
    if (wanted) {
      const { element } = transcript.view(wanted.id);
      element.ariaCurrent = "true";
      element.scrollIntoView({ block: "center" });
    }
    if (!call.ended_at) followLive(call, transcript, signal);
  } catch (error) {
    if (!signal.aborted)
      fill(byId("review-body"), h("p", { class: "notice", role: "alert" }, /** @type {Error} */ (error).message));
  }
}
