// Messages for staff: their page, the first few on the dashboard, and their count in the masthead.

/** @import { Message } from "../api.js" */
import { markMessage, readMessages } from "../api.js";
import { attempt, button, byId, empty, h, redraw, reveal } from "../dom.js";
import { callAddress, phone, when } from "../format.js";

const POLL_MS = 5000;
const ON_THE_DASHBOARD = 3;
const PAGE = 20;
/** The server gives no more at once. */
const MOST = 1000;

/** @param {Message} message */
function callBack({ call_back, confirmed, from }) {
  const number = phone(call_back || from);
  if (!number) return h("span", { class: "faint" }, "No number");
  const dialled = /^[+\d\s().-]+$/.test(call_back || from) && (call_back || from).replace(/[^+\d]/g, "");
  return h(
    "span",
    {},
    h(dialled ? "a" : "span", { class: "phone", href: dialled ? `tel:${dialled}` : null }, number),
    !(call_back && confirmed) && h("span", { class: "faint" }, " (not confirmed)"),
  );
}

/** @param {Message} message @param {() => Promise<unknown>} refresh */
function item(message, refresh) {
  const { id, urgent, name, text, done_at } = message;
  const mark = button(
    () => {
      const list = mark.closest("section");
      const marked = markMessage(id, !done_at).then(() => Promise.all([refresh(), showCount()]));
      // The button is gone, and focus on the next one would let a second press mark that too.
      const refocus = () => Object.assign(list ?? document.body, { tabIndex: -1 }).focus({ preventScroll: true });
      void attempt(marked.then(refocus), document.body);
    },
    { class: "writes" },
    done_at ? "Reopen" : "Mark done",
  );
  // The second half of a double click would land on the next message, which has moved up.
  mark.addEventListener("click", (event) => event.detail > 1 && event.stopImmediatePropagation(), { capture: true });
  const heading = [
    urgent && h("span", { class: "pill missed" }, "urgent"),
    message.kind === "unknown_write" && h("span", { class: "pill covered" }, "unsure change"),
    name && h("b", { dir: "auto" }, name),
    callBack(message),
  ];
  const about = [`${when(message.taken_at)}, for ${message.agent}`, done_at && `. Done ${when(done_at)}`, ". "];
  const link = message.call_id && h("a", { href: callAddress(message.call_id) }, "Open the call");
  return h(
    "li",
    { class: urgent && !done_at ? "urgent" : null },
    h("p", { class: "from" }, ...heading),
    h("p", { class: "text", dir: "auto" }, text),
    h("p", { class: "faint about" }, ...about, link),
    mark,
  );
}

/** @param {HTMLElement} element @param {Message[]} messages @param {() => Promise<unknown>} refresh */
export function drawMessages(element, messages, refresh, none = "") {
  const list = () => h("ul", { class: "messages" }, ...messages.map((message) => item(message, refresh)));
  redraw(element, messages, () => (messages.length ? list() : empty(none)));
}

async function showCount() {
  const { messages, total } = await readMessages({ done: "false", limit: "1" });
  const urgent = messages[0]?.urgent;
  byId("open-count").classList.toggle("urgent", Boolean(urgent));
  reveal(byId("open-count"), total > 0 && String(total), urgent && h("span", { class: "unseen" }, ", some urgent"));
}

/** Keeps the masthead's count current. The page that is open says so if the server has gone. */
export function countMessages() {
  const count = () => document.hidden || showCount().catch(() => {});
  void count();
  setInterval(count, POLL_MS);
}

/** The dashboard's share. @param {string} agent */
export async function showWaiting(agent) {
  const { messages, total } = await readMessages({ done: "false", agent, limit: String(ON_THE_DASHBOARD) });
  drawMessages(byId("waiting-list"), messages, () => showWaiting(agent));
  byId("all-waiting").textContent = total > messages.length ? `See all ${total}` : "See all";
  byId("waiting").hidden = !total;
}

/** Keeps the page of messages current until `signal` aborts. @param {AbortSignal} signal */
export function showMessages(signal) {
  const lists = [
    { name: "open", done: "false", limit: PAGE, none: "No message is waiting." },
    { name: "done", done: "true", limit: PAGE, none: "None has been marked done." },
  ];
  let latest = 0;
  const refresh = async () => {
    const reading = ++latest;
    const show = async (/** @type {typeof lists[0]} */ { name, done, limit, none }) => {
      const { messages, total } = await readMessages({ done, limit: String(limit) });
      // An answer that was overtaken would bring back a message that has just been marked.
      if (reading !== latest) return;
      drawMessages(byId(`${name}-list`), messages, refresh, none);
      byId(`more-${name}`).hidden = messages.length >= Math.min(total, MOST);
    };
    await Promise.all(lists.map(show));
  };
  const update = () => void attempt(refresh(), byId("messages"));
  for (const list of lists) {
    const showMore = () => {
      list.limit = Math.min(MOST, list.limit * 2);
      update();
    };
    byId(`more-${list.name}`).addEventListener("click", showMore, { signal });
  }
  const polling = setInterval(() => document.hidden || update(), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(polling));
  update();
}
