/** @import { CallRecord } from "../antiphon.js" */

/** Milliseconds without their unit, with decimals only where they matter. @param {number} ms */
export function millis(ms) {
  return ms.toLocaleString("en", { maximumFractionDigits: ms < 1 ? 2 : ms < 10 ? 1 : 0 });
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const rounded = whole ? Math.round((100 * part) / whole) : 0;
  // 100% means all and 0% means none.
  if (rounded === 100 && part < whole) return ">99%";
  return rounded === 0 && part > 0 ? "<1%" : `${rounded}%`;
}

/** `1:05`, or `1:01:05`. @param {number} ms */
export function clock(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const two = (/** @type {number} */ part) => String(part).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

/** The time of day, with the date unless it is today. @param {string} timestamp */
export function when(timestamp) {
  const date = new Date(timestamp);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A name from the API as words. The server may add names at any time. @param {string} name */
export function words(name) {
  return name.replaceAll("_", " ");
}

/** @param {CallRecord} call */
export function length(call) {
  return clock((call.ended_at ? Date.parse(call.ended_at) : Date.now()) - Date.parse(call.started_at));
}

/** The number in an address, grouped if it is North American. @param {string} address */
export function phone(address) {
  const user =
    address
      .replace(/^(sips?|tel):/i, "")
      .replace(/%2b/i, "+")
      .split(/[@;]/)[0] ?? "";
  return user.replace(/^(?:\+?1)?([2-9]\d\d)([2-9]\d\d)(\d{4})$/, "($1) $2-$3");
}

/** The other party. @param {CallRecord} call */
export function caller(call) {
  return call.transport === "webrtc" ? "Browser" : phone(call.direction === "out" ? call.to : call.from) || "Unknown";
}

/** Who called whom. @param {CallRecord} call */
export function parties(call) {
  return call.direction === "out" ? `${call.agent} → ${caller(call)}` : `${caller(call)} → ${call.agent}`;
}

/** Why a call ended, or a transfer did, where its name in the API does not say. @type {Record<string, string>} */
const CAUSES = {
  idle: "went silent",
  machine: "machine, no message",
  too_long: "ran too long",
  media_timeout: "sound was lost",
  transport_failed: "line failed",
  provider_failed: "agent failed",
};

/** @param {string | null} name */
export const cause = (name) => CAUSES[name ?? ""] ?? words(name ?? "");

/** The page of a call, or of one of its turns. @param {string} id @param {number} [turn] */
export function callAddress(id, turn) {
  return `#/calls/${encodeURIComponent(id)}${turn === undefined ? "" : `/${turn}`}`;
}
