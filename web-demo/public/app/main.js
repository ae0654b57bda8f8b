// Finds the server, then shows the page that the address names. A call goes on while another page is shown.

/** @import { Server } from "./api.js" */
import { readServer, sleep } from "./api.js";
import { offerAgents } from "./call/console.js";
import { showDashboard } from "./dashboard/dashboard.js";
import { byId, reveal } from "./dom.js";
import { showReview } from "./review/review.js";
import { linkTracesTo } from "./turn/trace-link.js";

const POLL_MS = 1000;
let visit = new AbortController();

/** @param {Server} server */
function route(server) {
  visit.abort();
  visit = new AbortController();
  reveal(byId("outage"));
  const [, name, id, turn] = location.hash.split("/");
  const page = name === "dashboard" ? "dashboard" : name === "calls" && id ? "review" : "call-page";
  for (const each of ["call-page", "dashboard", "review"]) byId(each).hidden = each !== page;
  byId("to-call").ariaCurrent = page === "call-page" ? "page" : null;
  byId("to-dashboard").ariaCurrent = page === "dashboard" ? "page" : page === "review" ? "true" : null;
  document.title = `${page === "dashboard" ? "Dashboard" : "Call"} · Antiphon`;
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
linkTracesTo(server.jaeger_url);
offerAgents(server);
route(server);
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  route(server).querySelector("h1")?.focus({ preventScroll: true });
});

while (server.agents.some((agent) => !agent.ready)) {
  await sleep(POLL_MS);
  server = await findServer();
  offerAgents(server);
}
