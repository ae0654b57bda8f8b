// The clinic example, whose replies come from flows, rules and stored answers.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, dial, press, type, visit } from "./support/browser.js";
import { example, serve } from "./support/server.js";

const server = await serve({ clinic: example("clinic") });
after(server.stop);

test("a visit is confirmed by typing and by keypad, and each reply says where it came from", async (t) => {
  const page = await visit(t, server.url);
  await page.getByLabel("Microphone").selectOption("none");
  await dial(page, "clinic");
  const tags = async (/** @type {string} */ text) => (await type(page, text)).locator(".tag").allTextContents();

  assert.deepEqual(await tags("What are your hours?"), ["Stored answer"]);
  assert.ok((await tags("I want to confirm an appointment")).includes("Flowidentify.number"));

  await press(page, "Keypad");
  await page.keyboard.type("6175550142");
  await page.locator(".turn:has(kbd:text-is('6175550142'))", { hasText: "date of birth" }).waitFor();
  assert.equal(await page.locator("#pressed").textContent(), "");

  const lookup = await type(page, "March 4th 2016");
  await lookup.locator(".tag.tool", { hasText: "find_children" }).waitFor();
  await lookup.locator(".row.tool", { hasText: "find_children" }).waitFor();
  await type(page, "Mia");
  assert.ok((await tags("Yes please")).includes("Outcomeconfirmed"));
  await assertAccessible(page);

  await press(page, "Hang up");
  await page.getByRole("link", { name: "Dashboard" }).click();
  await page.locator("#history td", { hasText: "confirmed" }).waitFor();
});
