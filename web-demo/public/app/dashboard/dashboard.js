/** @import { Server } from "../api.js" */
import { follow, readCalls, readStats } from "../api.js";
import { watchFinder } from "../desk/finder.js";
import { showWaiting } from "../desk/messages.js";
import { showOutcomes } from "../desk/outcomes.js";
import { attempt as attemptOn, byId, fill } from "../dom.js";
import { History, newestCalls, slowTurns } from "./history.js";
import { LiveCalls } from "./live-calls.js";
import { stageTable } from "./stage-table.js";
import { latencyTile, speculationTile, verdictTile } from "./tiles.js";

/** However busy the server is, the figures are read at most this often. */
const REFRESH_MS = 1000;
/** With no events they are still read this often, since turns leave the period and others mark messages done. */
const IDLE_REFRESH_MS = 10_000;
const agents = byId("stats-agent", HTMLSelectElement);
const period = byId("stats-window", HTMLSelectElement);
const history = new History();
const live = new LiveCalls();

/** @param {Promise<unknown>} work */
const attempt = (work) => attemptOn(work, byId("dashboard"));

/** @param {Server} server */
async function showStats(server) {
  const [agent, window] = [agents.value, period.value];
  const stats = await readStats(agent, window);
  if (agent !== agents.value || window !== period.value) return;
  const budgets = server.agents.filter(({ name }) => !agent || name === agent).map(({ budget_ms }) => budget_ms);
  fill(byId("latency"), ...latencyTile(stats, Math.max(...budgets)));
  fill(byId("verdicts"), ...verdictTile(stats));
  fill(byId("speculation"), ...speculationTile(stats));
  fill(byId("stages"), stageTable(stats.stages));
}

async function showCalls() {
  const newest = await newestCalls();
  fill(byId("slow"), slowTurns(newest));
  await history.refresh(newest);
}

/** Keeps the dashboard current until `signal` aborts. @param {Server} server @param {AbortSignal} signal */
export function showDashboard(server, signal) {
  if (!agents.length)
    fill(agents, new Option("All agents", ""), ...server.agents.map(({ name }) => new Option(name, name)));
  let [due, reading] = [0, false];
  const refresh = async () => {
    if (reading || performance.now() < due) return;
    [due, reading] = [performance.now() + IDLE_REFRESH_MS, true];
    await attempt(Promise.all([showStats(server), showCalls(), showOutcomes(), showWaiting(agents.value)]));
    reading = false;
  };
  const refreshNow = () => {
    due = 0;
    void refresh();
  };
  const ticking = setInterval(() => {
    live.tick();
    if (!document.hidden) void refresh();
  }, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(ticking));

  void follow(
    signal,
    (event) => {
      live.take(event);
      if (event.type === "turn" || event.type === "call" || event.type === "ended") due = 0;
    },
    (connected) => {
      byId("feed").className = `pill ${connected ? "met" : "missed"}`;
      byId("feed").textContent = connected ? "live" : "reconnecting";
      if (!connected) return;
      refreshNow();
      // This succeeds while the database is away, so its success must not take the banner down.
      readCalls({ live: "true", limit: "1000" }).then(
        (calls) => live.reset(calls),
        (error) => attempt(Promise.reject(error)),
      );
    },
  );

  watchFinder(() => attempt(history.refresh()), signal);
  byId("older").addEventListener("click", () => attempt(history.showOlder()), { signal });
  for (const filter of [agents, period]) filter.addEventListener("change", refreshNow, { signal });
}
