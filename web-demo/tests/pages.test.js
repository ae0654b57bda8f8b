// The three pages, used by a visitor who types.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, dial, hearAgent, press, type, visit } from "./support/browser.js";
import { serve, until } from "./support/server.js";

const server = await serve({
  plain: "",
  greeter: 'greeting = "Good morning, and thank you for calling."',
  // A budget that the embedded models miss, so that there is a slow turn to explain.
  taped: 'record = true\nbudget.turn = "100ms"',
  brief: 'max_call_length = "2s"',
});
after(server.stop);

test("a whole call can be made by keyboard, and markup in it stays text", async (t) => {
  const page = await visit(t, server.url);
  await page.getByText("Ready").waitFor();
  await assertAccessible(page);
  const tabTo = (/** @type {string} */ selector) =>
    until(selector, async () => {
      await page.keyboard.press("Tab");
      return page.locator(`${selector}:focus`).count();
    });
  await tabTo("#microphone");
  await page.keyboard.press("End");
  await tabTo("#dial");
  await page.keyboard.press("Enter");
  await page.locator("#message:focus").waitFor();

  const markup = '<script>alert(1)</script><img src="x" onerror="alert(2)"> & café';
  const turn = await type(page, markup);
  assert.equal(await turn.locator(".said").first().textContent(), markup);
  await hearAgent(page);

  await tabTo("#show-keypad");
  await page.keyboard.press("Space");
  await tabTo("#keypad :text-is('7')");
  await page.keyboard.press("Enter");
  await page.locator(".turn kbd", { hasText: "7" }).waitFor();
  await assertAccessible(page);
  await tabTo("#dial");
  await page.keyboard.press("Enter");
  assert.equal((await server.endedCall()).end_cause, "caller_hung_up");

  await tabTo("#epilogue a");
  await page.keyboard.press("Enter");
  await page.locator("#review").getByText(markup).first().waitFor();
  await tabTo("#to-dashboard");
  await page.keyboard.press("Enter");
  await page.locator("#history").getByText(markup).waitFor();
  assert.equal(await page.locator("main script, main img").count(), 0);
});

test("the dashboard follows a call, explains its slow turn, finds it again and plays it", async (t) => {
  const page = await visit(t, server.url);
  const dashboard = await page.context().newPage();
  await dashboard.goto(`${server.url}/#/dashboard`);
  await dashboard.locator("#feed", { hasText: "live" }).waitFor();
  await dashboard.locator("#stats-agent").selectOption("taped");
  await dashboard.locator("#latency").getByText("No turns in this period.").waitFor();

  await page.locator("#agent").selectOption("taped");
  await type(page, "Tell me something about the giraffes that live on the plains, and how they manage to drink.");
  await dashboard.locator("#live li", { hasText: "Browser → taped" }).waitFor();
  await type(page, "And zebras?");
  await press(page, "Hang up");
  const call = await server.endedCall();
  const [first, second] = call.turns;
  assert.ok(first?.explanation && second);
  await dashboard.getByText("Nobody is on a call.").waitFor();
  await dashboard.locator("#verdicts").getByText("of 2 turns met").waitFor();
  await dashboard.locator("#slow").getByText(first.explanation).first().waitFor();
  await dashboard
    .locator("#slow .fault")
    .first()
    .getByText(/^Fault: \w+/)
    .waitFor();
  await dashboard.locator("#stages tr", { hasText: "llm.ttft" }).getByText("SmolLM2-135M").waitFor();
  await assertAccessible(dashboard);

  await dashboard.getByLabel("Search calls").fill("100% & elephants");
  await dashboard.getByText("No call matches “100% & elephants”.").waitFor();
  await dashboard.getByLabel("Search calls").fill("ZEBRAS");
  await dashboard.locator("#history a").click();

  await dashboard
    .getByRole("button", { name: /^Play from/ })
    .last()
    .click();
  await dashboard.locator(".turn[aria-current]", { hasText: "And zebras?" }).waitFor();
  const position = () =>
    dashboard.locator("audio").evaluate((/** @type {HTMLAudioElement} */ audio) => audio.currentTime);
  await until("the recording to play", async () => (await position()) * 1000 > second.offset_ms);
  const inked = (/** @type {HTMLCanvasElement} */ canvas) =>
    canvas
      .getContext("2d")
      ?.getImageData(0, canvas.height * 0.4, canvas.width, 1)
      .data.some(Boolean);
  await until("the agent's track to be drawn", () => dashboard.locator(".player canvas.agent").evaluate(inked));
  assert.equal(await dashboard.locator(".player canvas.caller").evaluate(inked), false);
  await assertAccessible(dashboard);
});

test("the transcript keeps its end in view, until the reader scrolls back", async (t) => {
  const page = await visit(t, server.url);
  const scroller = page.locator("#scroller");
  const below = () => scroller.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
  await page.getByText("Ready").waitFor();
  await type(page, "Name a fruit.");
  await page.setViewportSize({ width: 360, height: 480 });
  await until("the end to be in view", async () => (await below()) < 2 && scroller.evaluate((box) => box.scrollTop));

  await scroller.press("Home");
  await until("the start to be in view", () => scroller.evaluate((box) => box.scrollTop === 0));
  await type(page, "Name a tree.");
  assert.equal(await scroller.evaluate((box) => box.scrollTop), 0);
  await press(page, "Hang up");
});

test("a refused microphone is explained, and the visitor can type instead", async (t) => {
  const page = await visit(t, server.url, { flags: ["--use-fake-ui-for-media-stream=deny"] });
  await page.locator("#agent").selectOption("greeter");
  await press(page, "Call");
  await page.getByRole("alert").getByText("Allow it in the site settings").waitFor();
  await press(page, "Call and type instead");
  await page.locator(".turn", { hasText: "thank you for calling" }).waitFor();
  await press(page, "Hang up");
  await page.getByRole("link", { name: "Review it" }).click();
  await page.locator("#review .turn").waitFor();
  assert.equal(await page.locator("audio").count(), 0, "a call is not recorded unless its agent asks");
});

test("blocked autoplay is explained, and one click cures it", async (t) => {
  const page = await visit(t, server.url);
  // Every action of Playwright's counts as a gesture, so the browser's own policy would never refuse.
  await page.evaluate(() => {
    const { play } = HTMLMediaElement.prototype;
    HTMLMediaElement.prototype.play = function () {
      HTMLMediaElement.prototype.play = play;
      Object.assign(window, { speaker: this });
      return Promise.reject(new DOMException("no gesture", "NotAllowedError"));
    };
  });
  await page.getByLabel("Microphone").selectOption("none");
  await dial(page, "greeter");
  await press(page, "Turn on sound");
  await page.locator("#advice").waitFor({ state: "hidden" });
  assert.equal(await page.evaluate("speaker.paused"), false);
  await press(page, "Hang up");
});

test("an offer with only mDNS candidates connects, and the page says when the agent hangs up", async (t) => {
  const page = await visit(t, server.url);
  await page.route("**/whip/brief", (route) => {
    const offer = route
      .request()
      .postData()
      ?.replace(/^a=candidate.*\r\n/gm, "");
    const candidate = "a=candidate:1 1 udp 2113937151 4f1d3a52-6c0e-4b7a-9d41-0b8e2f6a7c13.local 50000 typ host\r\n";
    return route.continue({ postData: offer?.replace("a=ice-ufrag", `${candidate}a=ice-ufrag`) });
  });
  await page.getByLabel("Microphone").selectOption("none");
  await page.locator("#agent").selectOption("brief");
  await press(page, "Call");
  await page.getByText("The agent hung up").waitFor();
  await page.getByRole("button", { name: "Call", exact: true, disabled: false }).waitFor();
});

test("an unknown call, and a server that has gone, are said plainly", async (t) => {
  const page = await visit(t, `${server.url}/#/calls/no-such-call`);
  await page.getByRole("alert").getByText("The server answered:").waitFor();
  await page.getByRole("link", { name: "Dashboard" }).click();
  await page.locator("#feed", { hasText: "live" }).waitFor();
  await server.stop();
  await page.locator("#feed", { hasText: "reconnecting" }).waitFor();
  await page.getByRole("link", { name: "Call", exact: true }).click();
  await page.getByLabel("Microphone").selectOption("none");
  await press(page, "Call");
  await page.getByRole("alert").getByText("did not answer. Check that it is running.").waitFor();
});
