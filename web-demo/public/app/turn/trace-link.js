import { h, icon } from "../dom.js";

/** @type {string | undefined} */
let jaeger;

/** @param {string | null} address Jaeger's, if the server knows of one. */
export function linkTracesTo(address) {
  jaeger = address?.replace(/\/+$/, "");
}

/** A link to a trace. Without Jaeger, its id, to look up elsewhere. @param {string | null} id */
export function traceLink(id) {
  if (!id) return null;
  if (!jaeger) return h("code", { class: "trace faint", title: "Trace id" }, id);
  const href = `${jaeger}/trace/${encodeURIComponent(id)}`;
  return h("a", { class: "trace", href, target: "_blank", rel: "noreferrer" }, "Open trace", icon("out"));
}
