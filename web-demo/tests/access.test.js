// The token, other origins, and the calling module on a page of someone else's.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { assertAccessible, dial, press, visit } from "./support/browser.js";
import { antiphon, serve } from "./support/server.js";

const TOKEN = "a-token-for-this-test-only";

/** A site with an empty page and its own copy of the module. */
async function site() {
  const module = await readFile(new URL("../public/antiphon.js", import.meta.url));
  const http = createServer((request, response) => {
    const isModule = request.url === "/antiphon.js";
    response.setHeader("Content-Type", isModule ? "text/javascript" : "text/html");
    response.end(isModule ? module : "<!doctype html><title>A shop</title>");
  });
  await once(http.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (http.address()).port}`;
}

const [friend, stranger] = [await site(), await site()];
const server = await serve({ greeter: 'greeting = "Good morning."' }, ["--token", TOKEN, "--allow-origin", friend]);
after(server.stop);

/**
 * Calls with the module alone. Gives the greeting, or the error's code.
 * @param {import("playwright-core").Page} page @param {string} agent @param {string} [token]
 */
function greeting(page, agent, token) {
  const given = { module: "/antiphon.js", url: `${server.url}/whip/${agent}`, token };
  return page.evaluate(async ({ module, url, token }) => {
    /** @type {import("../public/antiphon.js")} */
    const { Call } = await import(module);
    const call = new Call(url, { microphone: false, token });
    return new Promise((resolve) => {
      call.on("turn", ({ final, turn }) => final && resolve(turn.agent_text));
      call.start().catch((error) => resolve(error.code));
    }).finally(() => call.hangUp());
  }, given);
}

test("the page asks for the token, refuses a wrong one, and remembers the right one", async (t) => {
  const page = await visit(t, server.url);
  const token = page.getByLabel("Token", { exact: true });
  await token.fill("wrong");
  await press(page, "Continue");
  await page.getByText("This server does not know that token.").waitFor();
  await assertAccessible(page);
  await token.fill(` ${TOKEN} `);
  await press(page, "Continue");
  await page.getByText("Ready").waitFor();

  await page.reload();
  await page.getByLabel("Microphone").selectOption("none");
  await dial(page, "greeter");
  await page.getByRole("link", { name: "Dashboard" }).click();
  await page.locator("#live li", { hasText: "Good morning." }).waitFor();
});

test("a tenant's token shows its own agents and calls, and one that only reads offers no change", async (t) => {
  const steps = '[{ message = { text = "Ring me.", call_back = "5550100" } }, { say = "Noted." }]';
  const desk = (/** @type {string} */ name) =>
    `tenant = "${name}"\ngreeting = "This is ${name}."\nflows.note.keys = "7"\nflows.note.steps = ${steps}`;
  const shared = await serve({ north: desk("north"), south: desk("south") }, ["--token", TOKEN]);
  t.after(shared.stop);
  const page = await visit(t, shared.url);
  const signIn = async (/** @type {string} */ tenant, /** @type {string} */ may) => {
    const made = await antiphon(["tokens", "create", "Desk", "--tenant", tenant, "--may", may, "--data", shared.data]);
    await page.getByLabel("Token", { exact: true }).fill(/aph_\w+/.exec(made.output)?.[0] ?? made.output);
    await press(page, "Continue");
  };

  await signIn("north", "call");
  await page.getByText("may only start a browser's call").waitFor();
  await signIn("north", "write");
  await page.getByText("Ready").waitFor();
  assert.deepEqual(await page.locator("#agent option").allTextContents(), ["north"]);
  await page.getByLabel("Microphone").selectOption("none");
  await dial(page, "north");
  await press(page, "Keypad");
  await press(page, "7");
  await page.locator("#transcript").getByText("Noted.").waitFor();
  await press(page, "Hang up");
  await press(page, "Sign out");

  await signIn("north", "read");
  await page.getByText("Desk · north · read only").waitFor();
  await page.locator("#dashboard").getByText("Ring me.").waitFor();
  assert.equal(await page.locator(".writes:visible").count(), 0);
  assert.equal(await page.getByRole("button", { name: "Mark done" }).count(), 0);
  await assertAccessible(page);
  await press(page, "Sign out");

  await signIn("south", "read");
  await page.getByText("Desk · south · read only").waitFor();
  await page.getByRole("link", { name: "Messages" }).click();
  await page.getByText("No message is waiting.").waitFor();
  assert.doesNotMatch(await page.content(), /north|Ring me/);
});

test("the module calls from an allowed origin, and from no other", async (t) => {
  const page = await visit(t, friend);
  assert.equal(await greeting(page, "greeter", TOKEN), "Good morning.");
  assert.equal(await greeting(page, "greeter"), "unauthorized");
  assert.equal(await greeting(page, "nobody", TOKEN), "refused");

  await page.goto(stranger);
  assert.equal(await greeting(page, "greeter", TOKEN), "unreachable");
  const read = page.evaluate(
    ([url, token]) => fetch(`${url}/api/calls`, { headers: { Authorization: `Bearer ${token}` } }),
    [server.url, TOKEN],
  );
  await assert.rejects(read, /Failed to fetch/);
});

test("a malformed or oversized offer is refused with its cause", async () => {
  const offer = async (/** @type {string} */ body) => {
    const headers = { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/sdp" };
    const response = await fetch(`${server.url}/whip/greeter`, { method: "POST", headers, body });
    return `${response.status} ${(await response.json()).error}`;
  };
  assert.match(await offer("hello"), /^400 .*not a valid WebRTC offer/);
  assert.match(await offer("a".repeat(64 * 1024 + 1)), /^413 .*64 KiB/);
});
