// A benchmark: Chromium speaks recordings to a running server, and the figures are read off the call page.

import { setTimeout as sleep } from "node:timers/promises";
import { dial, launch, press } from "./support/browser.js";
import { joinRecordings } from "./support/microphone.js";

/** Time for the greeting. */
const LEAD_S = 4;

const [url, agent, gap, ...files] = process.argv.slice(2);
if (!url || !agent || !(Number(gap) > 0) || !files.length) {
  console.error("usage: node tests/latency.js URL AGENT SECONDS_FOR_EACH_REPLY SPEECH.wav...");
  process.exit(2);
}

const { file, seconds } = joinRecordings(files, LEAD_S, Number(gap));
const browser = await launch({ microphone: `${file}%noloop` });
try {
  const page = await browser.newPage();
  await page.goto(url);
  await dial(page, agent);
  await sleep(seconds * 1000);
  await press(page, "Hang up");

  /** @param {string} selector */
  const spread = async (selector) => {
    const texts = await page.locator(selector).allTextContents();
    const figures = texts.map((text) => parseFloat(text.replaceAll(",", "")));
    const sorted = figures.toSorted((a, b) => a - b);
    const rank = (/** @type {number} */ share) => sorted[Math.ceil(share * sorted.length) - 1];
    return { n: sorted.length, p50: rank(0.5), p95: rank(0.95), each: figures };
  };
  console.log(JSON.stringify({ server_ms: await spread(".served b"), browser_ms: await spread(".heard b") }));
} finally {
  await browser.close();
}
