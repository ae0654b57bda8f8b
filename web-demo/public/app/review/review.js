// One call: its facts, its recording and its turns. A live call is followed as it goes.

/** @import { CallRecord } from "../../antiphon.js" */
import { follow, readCall } from "../api.js";
import { byId, empty, fill, h } from "../dom.js";
import { parties } from "../format.js";
import { Transcript } from "../turn/transcript.js";
import { deletion } from "./deletion.js";
import { insight } from "./insight.js";
import { player } from "./player.js";
import { facts, leftMessages, summary } from "./summary.js";

const NO_TIMINGS = "antiphon.no-timings";
const timings = byId("show-timings", HTMLInputElement);
try {
  timings.checked = !localStorage.getItem(NO_TIMINGS);
  timings.addEventListener("change", () => localStorage.setItem(NO_TIMINGS, timings.checked ? "" : "true"));
} catch {
  // Where a page may store nothing, the choice lasts until it is closed.
}

/** @param {CallRecord} call @param {AbortSignal} signal */
function draw(call, signal) {
  const list = h("ol", { class: "transcript" });
  const transcript = new Transcript(list, call.direction === "out" ? "Callee" : "Caller", (turn) =>
    insight(turn, call),
  );
  transcript.show(call);
  byId("review-title").textContent = parties(call);
  const silent = call.ended_at && !call.turns.length;
  fill(
    byId("review-body"),
    facts(call),
    leftMessages(call),
    summary(call),
    call.recorded && call.ended_at && player(call, transcript, signal),
    h("section", { class: "card turns", "aria-label": "Turns" }, silent ? empty("Nothing was said.") : list),
    call.ended_at && deletion(call),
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
      const view = transcript.view(wanted.id);
      const { element } = view;
      view.showDetails();
      element.ariaCurrent = "true";
      element.scrollIntoView({ block: "center" });
    }
    if (!call.ended_at) followLive(call, transcript, signal);
  } catch (error) {
    if (!signal.aborted)
      fill(byId("review-body"), h("p", { class: "notice", role: "alert" }, /** @type {Error} */ (error).message));
  }
}
