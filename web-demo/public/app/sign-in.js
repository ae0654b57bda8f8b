// Trades the server's token for a cookie, which also covers the recordings player. The page keeps no copy.

import { byId, reveal } from "./dom.js";

const dialog = byId("sign-in", HTMLDialogElement);
const token = byId("token", HTMLInputElement);
/** @type {(() => void)[]} */
const waiting = [];

/** Resolves once the server has taken a token. @returns {Promise<void>} */
export function signIn() {
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => waiting.push(resolve));
}

/** Why the token was not taken, or nothing. @param {string} value */
async function refusal(value) {
  const wrong = "That is not this server's token.";
  // A header cannot carry other characters.
  if (!/^[ -~]+$/.test(value)) return wrong;
  try {
    const response = await fetch("api/session", { method: "POST", headers: { Authorization: `Bearer ${value}` } });
    if (!response.ok) return response.status === 401 ? wrong : `The server answered HTTP ${response.status}.`;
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

// Nothing works without the token, so Escape does not dismiss the question.
dialog.addEventListener("close", () => waiting.length && dialog.showModal());
