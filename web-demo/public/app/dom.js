// Builds the page from nodes and never from markup, so what a caller says stays text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number | null | undefined>} attributes Names that start with `--` are CSS variables.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children. A link that had the focus keeps it, if it is still there.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  element.replaceChildren(...children.flatMap((child) => child || []));
  if (!focused) return;
  const same = [...element.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused);
  same?.focus({ preventScroll: true });
}

/** Fills an element, and hides it when there is nothing to show. @param {HTMLElement} element @param {...Child} children */
export function reveal(element, ...children) {
  fill(element, ...children);
  element.hidden = !element.hasChildNodes();
}

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [kind]
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page has no #${id} of the right kind`);
  return /** @type {T} */ (element);
}

/** @param {string} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "use")).setAttribute("href", `#icon-${name}`);
  return svg;
}

/** @param {() => void} onClick @param {Record<string, string>} attributes @param {...Child} children */
export function button(onClick, attributes, ...children) {
  const element = h("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** A list of names and values. @param {string} className @param {[string, Child][]} entries */
export function terms(className, entries) {
  const shown = entries.filter(([, value]) => value);
  return h(
    "dl",
    { class: className },
    ...shown.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {[heading: string, className?: string][]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  const head = h("tr", {}, ...columns.map(([heading, name]) => h("th", { scope: "col", class: name }, heading)));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, at) => h("td", { class: columns[at]?.[1] }, cell))));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...body));
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element only when its data has changed, so that a refresh takes no focus, selection or click away.
 * @param {Element} element @param {unknown} data @param {() => Child} draw
 */
export function redraw(element, data, draw) {
  const json = JSON.stringify(data);
  if (drawnFrom.get(element) !== json) fill(element, draw());
  drawnFrom.set(element, json);
}

/** Shows why work failed, for as long as it does. @param {Promise<unknown>} work @param {HTMLElement} page */
export function attempt(work, page) {
  return work.then(
    () => reveal(byId("outage")),
    (error) => page.hidden || reveal(byId("outage"), error.message),
  );
}

/** @param {string} text */
export function empty(text) {
  return h("p", { class: "empty" }, text);
}
