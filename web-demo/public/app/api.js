// The server's HTTP API.

/** @import { CallRecord, ServerEvent } from "../antiphon.js" */
import { signIn } from "./sign-in.js";

/**
 * @typedef {{name: string, numbers: string[], budget_ms: number, ready: boolean, record: boolean}} Agent
 * @typedef {{version: string, ready: boolean, agents: Agent[], ice_servers: RTCIceServer[],
 *   jaeger_url: string | null, sip: string | null, token: Token | null}} Server
 * @typedef {{id: string, name: string, tenant: string | null, may: "read" | "write"}} Token
 * @typedef {{count: number, p50: number, p95: number, p99: number}} Quantiles
 * @typedef {Quantiles & {stage: string, provider: string | null, model: string | null, ceiling_ms: number,
 *   actions: Record<string, number>}} StageStats
 * @typedef {{calls: number, turns: number, latency: Quantiles | null, verdicts: Record<string, number>,
 *   faults: Record<string, number>, stages: StageStats[], speculation: {turns: number, hits: number, attempts: number, saved_ms: number,
 *   wasted_tokens: number, wasted_characters: number, wasted_ms: number}}} Stats
 * @typedef {{name: string, calls: number}} Count
 * @typedef {{calls: number, outcomes: Count[], without_outcome: Count[], gave_up_at: Count[],
 *   calls_out: Count[]}} Outcomes
 * @typedef {{id: string, agent: string, call_id: string, taken_at: string, kind: string, from: string,
 *   call_back: string, confirmed: boolean, name: string | null, text: string, urgent: boolean,
 *   done_at: string | null}} Message
 * @typedef {Record<string, string | undefined>} Query
 */

/** Three missed pings. */
const SILENCE_LIMIT_MS = 6500;
const RETRY_MS = 1500;
const REQUEST_LIMIT_MS = 30_000;

/** @param {string} path @param {AbortSignal} [signal] */
async function request(path, signal, method = "GET") {
  for (;;) {
    const response = await fetch(path, { method, signal: signal ?? AbortSignal.timeout(REQUEST_LIMIT_MS) }).catch(
      () => {
        throw new Error("The server is not answering.");
      },
    );
    if (response.ok) return response;
    if (response.status === 401) {
      await signIn();
    } else {
      const cause = (await response.json().catch(() => ({}))).error ?? `HTTP ${response.status}`;
      throw new Error(`The server answered: ${cause}.`);
    }
  }
}

/** @param {string} path @param {Query} query Empty values are left out. */
function address(path, query) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return `api/${path}?${search}`.replace(/\?$/, "");
}

/** @param {string} path @param {Query} [query] */
const read = async (path, query = {}) => (await request(address(path, query))).json();

/** @returns {Promise<Server>} */
export const readServer = () => read("server");

/** @param {string} agent @param {string} window @returns {Promise<Stats>} */
export const readStats = (agent, window) => read("stats", { agent, window });

/** @param {string} id @returns {Promise<CallRecord>} */
export const readCall = (id) => read(`calls/${encodeURIComponent(id)}`);

/** @param {Query} query @returns {Promise<CallRecord[]>} */
export const readCalls = async (query) => (await read("calls", query)).calls;

/** @param {string} agent @param {string} window @returns {Promise<Outcomes>} */
export const readOutcomes = (agent, window) => read("outcomes", { agent, window });

/** @param {Query} query @returns {Promise<{messages: Message[], total: number}>} */
export const readMessages = (query) => read("messages", query);

/** @param {string} id @param {boolean} done */
export const markMessage = (id, done) =>
  request(`api/messages/${encodeURIComponent(id)}/done`, undefined, done ? "POST" : "DELETE");

/** @param {string} path @param {Query} query @returns {Promise<{calls: string[], messages: number, kept: string[]}>} */
export const erase = async (path, query) => (await request(address(path, query), undefined, "DELETE")).json();

/** @param {string} id */
export const recordingAddress = (id) => `api/calls/${encodeURIComponent(id)}/recording`;

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Follows every call's events until `signal` aborts, and reconnects by itself. Events are not replayed, so read
 * afresh on each connection. `EventSource` hides pings, and so could not tell a dead connection from a quiet one.
 * @param {AbortSignal} signal
 * @param {(event: ServerEvent) => void} onEvent
 * @param {(connected: boolean) => void} onConnection
 */
export async function follow(signal, onEvent, onConnection) {
  while (!signal.aborted) {
    const connection = new AbortController();
    const drop = () => connection.abort();
    signal.addEventListener("abort", drop, { signal: connection.signal });
    let watchdog = setTimeout(drop, SILENCE_LIMIT_MS);
    try {
      const { body } = await request("api/events", connection.signal);
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      onConnection(true);
      let unfinished = "";
      for (let chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
        clearTimeout(watchdog);
        watchdog = setTimeout(drop, SILENCE_LIMIT_MS);
        const lines = (unfinished + chunk).split("\n");
        unfinished = lines.pop() ?? "";
        for (const line of lines) if (line.startsWith("data:")) onEvent(JSON.parse(line.slice("data:".length)));
      }
    } catch {
      // Whatever broke the stream, the cure is to open it again.
    }
    clearTimeout(watchdog);
    drop();
    if (!signal.aborted) onConnection(false);
    await sleep(RETRY_MS);
  }
}
