// Finds the server, then shows the page that the address names. A call goes on while another page is shown.

/** @import { Server } from "./api.js" */
import { readServer, sleep } from "./api.js";
import { offerAgents } from "./call/console.js";
import { showDashboard } from "./dashboard/dashboard.js";
import { byId, reveal } from "./dom.js";
import { countMessages, showMessages } from "./desk/messages.js";
import { showReview } from "./review/review.js";
import { showHolder } from "./sign-in.js";
import { linkTracesTo } from "./turn/trace-link.js";

const POLL_MS = 1000;
const TITLES = { "call-page": "Call", dashboard: "Dashboard", messages: "Messages", review: "Call" };
let visit = new AbortController();

/** @param {Server} server */
function route(server) {
  visit.abort();
  visit = new AbortController();
  reveal(byId("outage"));
  const [, name, id, turn] = location.hash.split("/");
  const home = server.token?.may === "read" ? "dashboard" : "call-page";
  const page = name === "dashboard" || name === "messages" ? name : name === "calls" && id ? "review" : home;
  for (const each of Object.keys(TITLES)) byId(each).hidden = each !== page;
  byId("to-call").ariaCurrent = page === "call-page" ? "page" : null;
  byId("to-dashboard").ariaCurrent = page === "dashboard" ? "page" : page === "review" ? "true" : null;
  byId("to-messages").ariaCurrent = page === "messages" ? "page" : null;
  document.title = `${TITLES[page]} · Antiphon`;
  if (page === "messages") showMessages(visit.signal);
  if (page === "dashboard") showDashboard(server, visit.signal);
  if (page === "review" && id) showReview(id, turn, visit.signal);
  return byId(page);
}

async function findServer() {
  for (;;) {
    try {
      const server = await readServer();
      reveal(byId("outage"));
      return server;
    } catch (error) {
      reveal(byId("outage"), `${/** @type {Error} */ (error).message} Trying again.`);
      await sleep(POLL_MS);
    }
  }
}

let server = await findServer();
byId("version").textContent = `v${server.version}`;
showHolder(server.token);
linkTracesTo(server.jaeger_url);
offerAgents(server);
route(server);
countMessages();
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  route(server).querySelector("h1")?.focus({ preventScroll: true });
});

while (server.agents.some((agent) => !agent.ready)) {
  await sleep(POLL_MS);
  server = await findServer();
  offerAgents(server);
}
