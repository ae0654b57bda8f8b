/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { PATIENCE_MS, until } from "./server.js";

function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const places = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const found = process.env.CHROMIUM ?? places.find((place) => existsSync(place));
  if (!found) throw new Error("no chromium on PATH: install it, or set CHROMIUM to its path");
  return found;
}

/** Runs in the page, so that a test can ask the browser itself what a connection carried. */
function keepConnections() {
  window.RTCPeerConnection = class extends RTCPeerConnection {
    /** @param {RTCConfiguration} [configuration] */
    constructor(configuration) {
      super(configuration);
      Object.assign(window, { connection: this });
    }
  };
}

/** @param {{microphone?: string, flags?: string[]}} [options] `microphone` is a WAV, which plays in a loop. */
export function launch({ microphone, flags = [] } = {}) {
  const listening = microphone
    ? ["--use-fake-ui-for-media-stream", `--use-file-for-fake-audio-capture=${microphone}`]
    : [];
  return chromium.launch({
    executablePath: findChromium(),
    args: [
      "--use-fake-device-for-media-stream",
      "--allow-loopback-in-peer-connection",
      // These keep it from announcing itself to the local network, and from looking anything up.
      "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter,DialMediaRouteProvider,OptimizationHints,PaintHolding",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ...listening,
      ...flags,
    ],
  });
}

/**
 * Opens a page in a new Chromium. The test fails if the page throws, breaks its CSP or loads from elsewhere.
 * @param {import("node:test").TestContext} t @param {string} url @param {Parameters<typeof launch>[0]} [options]
 */
export async function visit(t, url, options) {
  const browser = await launch(options);
  /** @type {string[]} */
  const faults = [];
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  const context = await browser.newContext();
  context.setDefaultTimeout(PATIENCE_MS);
  context.on("weberror", (error) => faults.push(String(error.error())));
  context.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  context.on(
    "request",
    (request) => /^(data:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
  );
  await context.addInitScript(keepConnections);
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** @param {Page} page @param {string} name */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** @param {Page} page @param {string} agent */
export async function dial(page, agent) {
  await page.locator("#agent").selectOption(agent);
  await press(page, "Call");
  await page.getByText(`Connected to ${agent}`).waitFor();
}

/** Types a message, and waits for the whole reply. @param {Page} page @param {string} text */
export async function type(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
  const turn = page.locator("#transcript .turn", { hasText: text });
  await turn.locator(".waterfall").waitFor();
  await turn.locator(".playing").waitFor({ state: "detached" });
  return turn;
}

/** The newest connection's statistics. @param {Page} page @returns {Promise<any[]>} */
export function statistics(page) {
  return page.evaluate(async () => [...(await Reflect.get(window, "connection").getStats()).values()]);
}

/** Waits until the browser has decoded as much energy as a word or two at -26 dBFS. @param {Page} page */
export function hearAgent(page) {
  const heard = async () =>
    (await statistics(page)).some((each) => each.type === "inbound-rtp" && each.totalAudioEnergy > 0.001);
  return until("audible audio", heard);
}

/** Checks the page with axe, light and dark, on a desktop and a phone, where it must not scroll sideways. @param {Page} page */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const width of [360, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      await page.emulateMedia({ colorScheme });
      /** @type {axe.AxeResults} */
      const { violations } = await page.evaluate("axe.run({ preload: false })");
      const found = violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
      assert.deepEqual(found, [], `${colorScheme}, ${width} px`);
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
}
