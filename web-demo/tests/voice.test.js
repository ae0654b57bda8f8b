// Chromium, with a recording for its microphone, calls the embedded agent.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { after, test } from "node:test";
import { assertAccessible, dial, hearAgent, press, statistics, visit } from "./support/browser.js";
import { speech } from "./support/microphone.js";
import { serve, until } from "./support/server.js";

const LECTURE =
  "Welcome to the library. We lend books, maps and music to everyone who lives in the town. " +
  "The reading room is upstairs, and it opens at nine on weekdays. Children have a floor of their own. " +
  "You may borrow twelve things at a time, and keep them for three weeks. That is the whole announcement.";
const server = await serve({ listener: "", lecturer: `greeting = "${LECTURE}"` });
after(server.stop);

/** @param {import("node:test").TestContext} t */
const visitAndSpeak = (t) => visit(t, server.url, { microphone: speech("please-try-again", 2, 12) });

/** Where the browser is sending its sound. @param {import("playwright-core").Page} page */
async function farEnd(page) {
  const all = await statistics(page);
  const named = (/** @type {string} */ id) => all.find((each) => each.id === id);
  const pair = named(all.find((each) => each.type === "transport").selectedCandidatePairId);
  const { protocol, address, port } = named(pair.remoteCandidateId);
  return `${protocol} ${address}:${port}`;
}

test("a spoken turn comes back as sound, a transcript, a waterfall and two latencies", async (t) => {
  const page = await visitAndSpeak(t);
  await dial(page, "listener");
  await page.locator("#caller-meter:not([aria-valuenow='0'])").waitFor();
  await hearAgent(page);

  // The recording plays in a loop, so a turn that a busy machine spoils is followed by another.
  const turn = page.locator(".turn:has(.heard b):not(:has(.playing))", { hasText: /try again/i }).first();
  await turn.getByText(/\d ms in this browser/).waitFor();
  const place = await turn.evaluate((element) => [...(element.parentNode?.children ?? [])].indexOf(element));
  const recorded = (await server.newestCall()).turns[place];
  assert.ok(recorded?.agent_text && recorded.latency_ms);
  const reply = recorded.agent_text + (recorded.interrupted ? "cut off here" : "");
  assert.deepEqual(await turn.locator(".said").allTextContents(), [recorded.caller_text, reply]);
  const latency = Math.round(recorded.latency_ms).toLocaleString("en");
  assert.equal(await turn.locator(".served").textContent(), `${latency} ms at the server`);
  const spans = ["vad.silence", "stt.finalize", "llm.dispatch", "llm.ttft", "tts.chunk", "rtp.packetize"];
  assert.deepEqual(await turn.locator(".stage code").allTextContents(), spans);
  assert.equal(await turn.locator(".rule.budget").textContent(), "500 ms");

  await press(page, "Hang up");
  const call = await server.endedCall();
  assert.deepEqual(
    [call.transport, call.end_cause, call.media?.codec.toLowerCase()],
    ["webrtc", "caller_hung_up", "opus"],
  );
  await assertAccessible(page);
});

test("talking over the agent cuts it off, and the page shows where", async (t) => {
  const page = await visit(t, server.url, { microphone: speech("please-try-again", 4, 4) });
  await dial(page, "lecturer");
  const greeting = page.locator(".turn").first();
  await greeting.getByText("cut off here").waitFor();

  const [cut] = (await server.newestCall()).turns;
  assert.ok(cut?.interrupted);
  assert.match(cut.agent_text, /^Welcome/);
  assert.doesNotMatch(cut.agent_text, /announcement/);
  assert.equal(await greeting.locator(".said:visible").textContent(), `${cut.agent_text}cut off here`);
  await page
    .locator(".turn", { hasText: /try again/i })
    .first()
    .waitFor();
  await press(page, "Hang up");
});

test("with UDP going nowhere, the call runs over TCP", async (t) => {
  const firewall = createSocket("udp4").bind(0, "127.0.0.1");
  t.after(() => firewall.close());
  await once(firewall, "listening");
  const tried = once(firewall, "message");
  const page = await visitAndSpeak(t);
  await page.route("**/whip/listener", async (route) => {
    const response = await route.fetch();
    const body = (await response.text()).replace(/( udp \d+ \S+) \d+/gi, `$1 ${firewall.address().port}`);
    await route.fulfill({ response, body });
  });
  await dial(page, "listener");
  await tried;
  await page
    .locator(".turn:has(.waterfall)", { hasText: /try again/i })
    .first()
    .waitFor();
  await hearAgent(page);
  assert.equal(await farEnd(page), `tcp ${server.webrtc}`);
  await press(page, "Hang up");
});

test("with no path at all, the page says what to change", async (t) => {
  const page = await visit(t, server.url);
  await page.clock.install();
  await page.route("**/whip/listener", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: (await response.text()).replace(/^a=candidate.*\r\n/gm, "") });
  });
  await page.getByLabel("Microphone").selectOption("none");
  await press(page, "Call");
  await page.waitForFunction(() => Reflect.get(window, "connection")?.remoteDescription);
  await page.clock.fastForward(20_000);
  await page.getByRole("alert").getByText("--webrtc 0.0.0.0:8189").waitFor();
  assert.equal((await server.endedCall()).end_cause, "never_connected");
});

test("calls from two tabs share the server's one UDP port", async (t) => {
  const first = await visit(t, server.url);
  const second = await first.context().newPage();
  await second.goto(server.url);
  for (const page of [first, second]) {
    await page.getByLabel("Microphone").selectOption("none");
    await dial(page, "lecturer");
  }
  for (const page of [first, second]) {
    await hearAgent(page);
    assert.equal(await farEnd(page), `udp ${server.webrtc}`);
  }
  for (const page of [first, second]) await press(page, "Hang up");
});

test("mute silences the microphone, and closing the tab ends the call", async (t) => {
  const page = await visitAndSpeak(t);
  await dial(page, "listener");
  const sending = () => page.evaluate(() => Reflect.get(window, "connection").getSenders()[0].track.enabled);
  await press(page, "Mute");
  await page.getByRole("button", { name: "Mute", pressed: true }).waitFor();
  assert.equal(await sending(), false);
  await press(page, "Mute");
  assert.equal(await sending(), true);

  await until("the call's record", async () => !(await server.newestCall()).ended_at);
  await page.close({ runBeforeUnload: true });
  assert.equal((await server.endedCall()).end_cause, "caller_hung_up");
});
