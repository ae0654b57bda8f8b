/** @import { Child } from "../dom.js" */
import { h, terms } from "../dom.js";

/** Any JSON, as names and values. Nothing if it is empty. @param {unknown} value @returns {Child} */
export function data(value) {
  if (value === null || value === undefined || value === "") return undefined;
  if (typeof value !== "object") return String(value);
  const fields = Object.entries(value);
  if (!fields.length) return undefined;
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) return value.join(", ");
  if (Array.isArray(value)) return h("ol", { class: "rows" }, ...value.map((item) => h("li", {}, data(item))));
  return terms(
    "data",
    fields.map(([name, field]) => [name, data(field) ?? "–"]),
  );
}
