// Trades a token for a cookie, which also covers the recordings player. The page keeps no copy.

/** @import { Token } from "./api.js" */
import { byId, reveal } from "./dom.js";

const dialog = byId("sign-in", HTMLDialogElement);
const token = byId("token", HTMLInputElement);
/** @type {(() => void)[]} */
const waiting = [];
let hasShownData = false;

/** Says whose token the page uses, and hides what it may not do. @param {Token | null} holder */
export function showHolder(holder) {
  hasShownData = true;
  if (!holder) return;
  document.body.dataset.may = holder.may;
  const about = [holder.name, holder.tenant, holder.may === "read" && "read only"];
  byId("holder").textContent = about.filter(Boolean).join(" · ");
  byId("sign-out").hidden = false;
}

/** Resolves once the server has taken a token. @returns {Promise<void>} */
export function signIn() {
  // What the last token read must not stay on the screen, nor be shown under the next one.
  if (hasShownData) location.reload();
  else if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => waiting.push(resolve));
}

/** Why the token was not taken, or nothing. @param {string} value */
async function refusal(value) {
  const wrong = "This server does not know that token.";
  // A header cannot carry other characters.
  if (!/^[ -~]+$/.test(value)) return wrong;
  try {
    const response = await fetch("api/session", { method: "POST", headers: { Authorization: `Bearer ${value}` } });
    if (response.status === 401) return wrong;
    if (!response.ok) return `The server answered: ${(await response.json()).error}.`;
    if ((await fetch("api/server")).status === 401) return "Allow cookies for this site, then try again.";
  } catch {
    return "The server is not answering.";
  }
}

byId("sign-in-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const problem = await refusal(token.value.trim());
  reveal(byId("sign-in-error"), problem);
  if (problem) return token.select();
  token.value = "";
  for (const resolve of waiting.splice(0)) resolve();
  dialog.close();
});

byId("sign-out").addEventListener("click", async () => {
  const response = await fetch("api/session", { method: "DELETE" }).catch(() => {});
  if (response) location.reload();
  else reveal(byId("outage"), "The server is not answering, so you are still signed in.");
});

// Nothing works without the token, so Escape does not dismiss the question.
dialog.addEventListener("close", () => waiting.length && dialog.showModal());
