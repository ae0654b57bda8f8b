// A benchmark: the same recordings are spoken to one agent by SIP and from Chromium, and the latencies compared.

import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { dial, launch, press } from "./support/browser.js";
import { joinRecordings } from "./support/microphone.js";
import { example, serve } from "./support/server.js";

/** The SIP referee and its recordings are not part of the project. */
const SHARED = process.env.SHARED ?? fileURLToPath(new URL("../../../shared/", import.meta.url));
/** As the SIP caller makes them, so that the LLM's history is as long. */
const TURNS_A_CALL = 5;
const GREETING_S = 4;

const [turns = "15", replyS = "9", file] = process.argv.slice(2);
if (!(Number(turns) >= 1 && Number(replyS) >= 1)) {
  console.error("usage: node tests/latency.js [TURNS [SECONDS_FOR_EACH_REPLY [AGENT.toml]]]");
  process.exit(2);
}

/** @typedef {{caller: number[], server: number[]}} Latencies */

/** @param {string} agent @returns {Promise<Latencies & {recordings: string[]}>} */
async function bySip(agent) {
  const out = await mkdtemp(join(tmpdir(), "antiphon-referee-"));
  const task = ["turns", `sip:${agent}@${server.sip}`, "--turns", turns, "--out", out];
  await promisify(execFile)(process.env.PYTHON ?? "python3", [join(SHARED, "tools/referee.py"), ...task]);
  /** @type {{file: string, latency_ms?: number}[]} */
  const spoken = JSON.parse(await readFile(join(out, "turns.json"), "utf8"));
  await rm(out, { recursive: true });
  return {
    recordings: spoken.map((turn) => join(SHARED, "speech/requests", turn.file)),
    caller: spoken.flatMap((turn) => turn.latency_ms ?? []),
    server: (await server.calls()).flatMap((call) => call.turns.flatMap((turn) => turn.latency_ms ?? [])),
  };
}

/** The figures are read off the call page. @param {string} agent @param {string[]} recordings @param {Latencies} found */
async function callByBrowser(agent, recordings, found) {
  const { file, seconds } = joinRecordings(recordings, GREETING_S, Number(replyS));
  const browser = await launch({ microphone: `${file}%noloop` });
  try {
    const page = await browser.newPage();
    await page.goto(server.url);
    await dial(page, agent);
    await sleep(seconds * 1000);
    await press(page, "Hang up");
    const figures = async (/** @type {string} */ selector) =>
      (await page.locator(selector).allTextContents()).map((text) => parseFloat(text.replaceAll(",", "")));
    found.caller.push(...(await figures(".heard b")));
    found.server.push(...(await figures(".timing:has(.heard b) .served b")));
  } finally {
    await browser.close();
  }
}

/** @param {string} name @param {Latencies} latencies */
function row(name, { caller, server }) {
  const rank = (/** @type {number[]} */ values, /** @type {number} */ share) =>
    values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1]?.toFixed(0);
  const figures = [caller, server].flatMap((values) => [rank(values, 0.5), rank(values, 0.95)]);
  return `| ${[name, caller.length, ...figures].join(" | ")} |`;
}

const server = await serve({ agent: file ? pathToFileURL(resolve(file)) : example("assistant") });
try {
  const [{ name }] = (await (await fetch(`${server.url}/api/server`)).json()).agents;
  const sip = await bySip(name);
  /** @type {Latencies} */
  const browser = { caller: [], server: [] };
  while (sip.recordings.length) await callByBrowser(name, sip.recordings.splice(0, TURNS_A_CALL), browser);
  console.log("| caller | turns | at the caller, p50 | p95 | at the server, p50 | p95 |\n|---|---|---|---|---|---|");
  console.log(`${row("SIP", sip)}\n${row("Chromium", browser)}`);
} finally {
  await server.stop();
}
