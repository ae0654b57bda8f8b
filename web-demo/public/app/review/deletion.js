// Deletes the call that is shown, or all of its caller's, once the user has seen what would go.

/** @import { CallRecord } from "../../antiphon.js" */
import { erase } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { caller, counted } from "../format.js";

/** @param {CallRecord} call */
export function deletion(call) {
  const element = h("section", { class: "card stack writes", "aria-label": "Deletion" });
  const party = call.direction === "out" ? call.to : call.from;
  const hasNumber = call.transport !== "webrtc" && /^[\d\s()+.-]+$/.test(caller(call));
  const row = (/** @type {(HTMLElement | false)[]} */ ...buttons) => h("div", { class: "title-row" }, ...buttons);

  const offer = (failure = "") =>
    fill(
      element,
      failure && h("p", { class: "notice", role: "alert" }, failure),
      row(
        button(() => ask(`calls/${encodeURIComponent(call.id)}`, ""), {}, "Delete this call…"),
        hasNumber &&
          button(() => ask(`callers/${encodeURIComponent(party)}`, ` of ${caller(call)}`), {}, "Delete this caller…"),
      ),
    );
  const fail = (/** @type {Error} */ error) => offer(error.message);

  /** @param {string} path @param {string} whose */
  const ask = (path, whose) =>
    erase(path, { tenant: call.tenant, dry_run: "true" }).then(({ calls, messages }) => {
      const what = `${counted(calls.length, "call")} and ${counted(messages, "message")}${whose}`;
      const confirm = button(() => carryOut(path, what), { class: "primary" }, "Delete for good");
      const cancel = button(() => offer(), {}, "Keep");
      const question = `Delete ${what}, with transcripts and recordings? This cannot be undone.`;
      fill(element, h("p", { role: "alert" }, question), row(confirm, cancel));
      cancel.focus();
    }, fail);

  /** @param {string} path @param {string} what */
  const carryOut = (path, what) => {
    fill(element, h("p", { role: "status" }, `Deleting ${what}…`));
    return erase(path, { tenant: call.tenant }).then(({ calls, messages }) => {
      // The user may have gone on to another call.
      if (!element.isConnected) return;
      const done = `Deleted ${counted(calls.length, "call")} and ${counted(messages, "message")}. `;
      const back = h("a", { href: "#/dashboard" }, "Back to the dashboard");
      byId("review-title").textContent = "Call";
      fill(byId("review-body"), h("p", { class: "card", role: "status" }, done, back));
      back.focus();
    }, fail);
  };

  offer();
  return element;
}
