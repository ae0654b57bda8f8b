// The browser's own latency figure, in simulated time, and how figures are written.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Stopwatch } from "../public/app/call/stopwatch.js";
import { clock, millis, percent } from "../public/app/format.js";

/** @typedef {[fromMs: number, toMs: number, rms: number]} Sound */
const BLOCK_MS = 5;

/** The latencies reported over 20 s. @param {Sound[]} caller @param {Sound[]} agent @param {number} [room] */
function timed(caller, agent, room = 0) {
  const stopwatch = new Stopwatch();
  const latencies = [];
  for (let ms = 0; ms < 20_000; ms += BLOCK_MS) {
    const level = (/** @type {Sound[]} */ sounds) => sounds.find(([from, to]) => from <= ms && ms <= to)?.[2] ?? 0;
    latencies.push(stopwatch.hear({ ms, caller: room + level(caller), agent: level(agent) }));
  }
  return latencies.filter((latency) => latency !== undefined);
}

test("a reply is timed once, from the last word, whatever the voice and the room", () => {
  let seed = 1;
  const between = (/** @type {number} */ low, /** @type {number} */ high) =>
    low + ((seed = (seed * 48_271) % 0x7fffffff) / 0x7fffffff) * (high - low);
  for (let run = 0; run < 200; run++) {
    const [end, latency, voice] = [between(5000, 7000), between(100, 4000), between(0.03, 0.5)];
    const start = end + latency;
    /** @type {Sound[][]} */
    const [caller = [], agent = []] = [
      [[3000, 3800, voice], [4200, end, voice]],
      [[100, 1500, 0.1], [start, start + 500, 0.1], [start + 1200, start + 2000, 0.1]],
    ]; // prettier-ignore
    const [heard = NaN, ...others] = timed(caller, agent, between(0, voice / 15));
    assert.ok(Math.abs(heard - latency) <= 2 * BLOCK_MS, `run ${run}: ${heard} for ${latency}`);
    assert.deepEqual(others, []);
  }
});

test("a click or a breath after the last word does not shorten the figure", () => {
  assert.deepEqual(timed([[1000, 2000, 0.3], [2100, 2105, 0.3], [2200, 2350, 0.01]], [[2400, 3000, 0.1]]), [400]); // prettier-ignore
});

test("a soft last consonant is part of the word", () => {
  assert.deepEqual(timed([[1000, 2000, 0.1], [2040, 2120, 0.004]], [[2500, 3000, 0.1]]), [380]); // prettier-ignore
});

test("an agent that starts over the caller is given no figure", () => {
  assert.deepEqual(timed([[1000, 2000, 0.2]], [[1800, 3000, 0.1]]), []);
});

test("a typed message is timed from when it was sent", () => {
  const stopwatch = new Stopwatch();
  stopwatch.sent(1000);
  assert.equal(stopwatch.hear({ ms: 1250, caller: 0, agent: 0.1 }), 250);
});

test("figures keep the precision that matters, and a share is never rounded to all or none", () => {
  assert.deepEqual([0.052, 3.14, 341.5, 1250].map(millis), ["0.05", "3.1", "342", "1,250"]);
  assert.deepEqual(
    [0, 1, 500, 999, 1000].map((part) => percent(part, 1000)),
    ["0%", "<1%", "50%", ">99%", "100%"],
  );
  assert.deepEqual([-5, 65_000, 3_665_000].map(clock), ["0:00", "1:05", "1:01:05"]);
});
