// A front desk's day: a complaint is traced from a phone number and becomes a test, and messages are returned.

import assert from "node:assert/strict";
import { copyFile, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { assertAccessible, press, visit } from "./support/browser.js";
import { antiphon, serve, until } from "./support/server.js";

const folder = await mkdtemp(join(tmpdir(), "antiphon-desk-"));
for (const name of ["dentist.toml", "dentist.sql"])
  await copyFile(new URL(`../../tests/tests/records/${name}`, import.meta.url), join(folder, name));
const agent = join(folder, "dentist.toml");
const server = await serve({ dentist: pathToFileURL(agent) });
after(() => server.stop().then(() => rm(folder, { recursive: true })));

/** @param {string} from @param {string[]} lines @param {string[]} flags */
async function call(from, lines, ...flags) {
  const chat = ["chat", agent, "--data", server.data, "--now", "2031-05-06T08:10", "--from", from, ...flags];
  const { status, output } = await antiphon(chat, `${lines.join("\n")}\n`);
  assert.equal(status, 0, output);
}

const markup = '<img src="x" onerror="alert(1)"> My tooth broke';
await call("+16175550142", ["I need to move a visit", "617 555 0142", "The filling", "June 3rd"]);
await call("+19175550142", ["/press 1"]);
await call("2025550177", ["/press 2", "Please send my bill again", "No"]);
await call("2025550188", ["/press 2", markup, "Yes"]);
await call("2025550199", ["Yes"], "--out");

test("from a number, the wrong step's arguments are within three clicks, and its script fails until mended", async (t) => {
  const page = await visit(t, `${server.url}/#/dashboard`);
  await page.locator("#history tbody tr").nth(4).waitFor();
  await page.evaluate("window.clicks = 0; addEventListener('click', () => clicks++, true)");
  await page.getByLabel("Search calls").click();
  await page.keyboard.type("(617) 555-0142");
  await page.locator("#history tbody tr").nth(1).waitFor({ state: "detached" });
  await page.locator("#history tr", { hasText: "moved" }).getByRole("link").click();
  const turn = page.locator(".turn", { hasText: "June 3rd" });
  await turn.getByText("What it understood and did").click();
  await turn.locator(".entries > div", { hasText: "Answering" }).getByText("move.day").waitFor();
  const given = turn.locator(".run", { hasText: "move" }).locator(".data > div");
  await given.first().waitFor();
  assert.deepEqual(await given.allTextContents(), ["visit71", "day2031-06-03"]);
  assert.equal(await page.evaluate("clicks"), 3);
  await assertAccessible(page);

  const script = join(folder, "complaint.test.toml");
  const [, ...command] = (await turn.locator(".command").innerText()).split(" ");
  assert.deepEqual(await antiphon([...command, "--data", server.data, "--output", script]), { status: 0, output: "" });
  const before = await antiphon(["test", script]);
  assert.equal(before.status, 1, before.output);
  assert.match(before.output, /tool: move \{"visit":71,.*the agent did just what `not` rules out/s);

  await writeFile(agent, (await readFile(agent, "utf8")).replace("{{visits.id}}", "{{visit.id}}"));
  const mended = await antiphon(["test", "--verbose", script]);
  assert.equal(mended.status, 0, mended.output);
  assert.match(mended.output, /tool: move \{"visit":72,/);
});

test("calls are found by their time, their outcome and the step at which they were given up", async (t) => {
  const page = await visit(t, `${server.url}/#/dashboard`);
  const who = page.locator("#history td.who");
  const lists = (/** @type {string[]} */ ...expected) =>
    until(expected.join(), async () => (await who.allTextContents()).join() === expected.join());
  await press(page, "move.phone 1");
  await lists("(917) 555-0142to dentist");
  await page.locator("#calls-out").getByRole("button", { name: "agent hung up 1" }).click();
  await lists("(202) 555-0199called by dentist");
  await press(page, "message 2");
  await lists("(202) 555-0188to dentist", "(202) 555-0177to dentist");
  await assertAccessible(page);

  await press(page, "Show all calls");
  await page.getByLabel("Search calls").fill("\u202a555.0142\u202c");
  const both = ["(917) 555-0142to dentist", "(617) 555-0142to dentist"];
  await lists(...both);
  const started = new Date((await server.calls()).at(-1)?.started_at ?? "");
  for (const minutes of [-45, 0]) {
    const [day = "", time = ""] = new Date(started.getTime() + minutes * 60_000).toLocaleString("sv").split(" ");
    await page.getByLabel("Day").fill(day);
    await page.getByLabel("Around").fill(time.slice(0, "08:10".length));
    await (minutes ? page.getByText(/^No call matches .* within half an hour of/).waitFor() : lists(...both));
  }
});

test("messages are listed urgent first, as text, until each is marked done", async (t) => {
  const page = await visit(t, `${server.url}/#/dashboard`);
  await page.locator("#waiting .text").nth(1).waitFor();
  assert.deepEqual(await page.locator("#waiting .text").allTextContents(), [markup, "Please send my bill again"]);
  assert.equal(await page.locator("main img").count(), 0);
  assert.equal(await page.locator("#waiting .phone").first().getAttribute("href"), "tel:2025550188");

  await page.getByRole("link", { name: /^Messages 2/ }).click();
  await page.locator("#open-list").getByRole("button", { name: "Mark done" }).first().dblclick({ delay: 150 });
  await page.locator("#done-list").getByText(markup).waitFor();
  await page.reload();
  await page.locator("#open-list").getByText("my bill").waitFor();
  await page.locator("#open-count:text-is('1')").waitFor();
  await assertAccessible(page);

  await press(page, "Reopen");
  await page.locator("#open-list li.urgent").getByRole("link", { name: "Open the call" }).click();
  await page.locator("#review .turn", { hasText: "It is sent." }).waitFor();
  await page.locator("#review").getByRole("button", { name: "Mark done" }).waitFor();
});

test("a call, and then a caller, is deleted from its page after a question that counts what will go", async (t) => {
  for (let times = 0; times < 3; times++) await call("+13035550123", ["/press 2", "Please forget me", "No"]);
  const before = await server.calls();
  const page = await visit(t, `${server.url}/#/calls/${before[0]?.id}`);
  await press(page, "Delete this caller…");
  await page.getByText("Delete 3 calls and 3 messages of (303) 555-0123").waitFor();
  await assertAccessible(page);
  await press(page, "Keep");
  await press(page, "Delete this call…");
  await press(page, "Delete for good");
  await page.getByText("Deleted 1 call and 1 message.").waitFor();
  assert.deepEqual(await server.calls(), before.slice(1));

  await page.goto(`${server.url}/#/calls/${before[1]?.id}`);
  await press(page, "Delete this caller…");
  await press(page, "Delete for good");
  await page.getByText("Deleted 2 calls and 2 messages.").waitFor();
  assert.deepEqual(await server.calls(), before.slice(3));
});
