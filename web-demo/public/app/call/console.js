// The call page's controls.

/** @import { Server } from "../api.js" */
import { Call, CallError } from "../../antiphon.js";
import { button, byId, fill, h, reveal } from "../dom.js";
import { clock } from "../format.js";
import { signIn } from "../sign-in.js";
import { Conversation } from "./conversation.js";
import { Ear } from "./ear.js";
import { Keypad } from "./keypad.js";
import { chosenMicrophone, listMicrophones } from "./microphones.js";

const ENDINGS = { hung_up: "You hung up", ended: "The agent hung up", lost: "The connection was lost" };
const agents = byId("agent", HTMLSelectElement);
const message = byId("message", HTMLInputElement);
const [dialButton, mute, advice] = [byId("dial"), byId("mute"), byId("advice")];
const keypad = new Keypad((key) => {
  current?.call.press(key);
  current?.ear.sent();
});

/** @type {Server} */
let server;
/** @type {{call: Call, ear: Ear, connected: Promise<boolean>} | undefined} */
let current;

const chosenAgent = () => server.agents.find((agent) => agent.name === agents.value);

/** Call it again whenever an agent may have become ready. @param {Server} latest */
export function offerAgents(latest) {
  server = latest;
  if (!agents.length) fill(agents, ...server.agents.map((agent) => new Option(agent.name, agent.name)));
  if (!current) showAgent();
}

function showAgent() {
  const agent = chosenAgent();
  const ready = agent?.record ? "Ready. Calls are recorded" : "Ready";
  showState("idle", !agent ? "This token's tenant has no agent" : agent.ready ? ready : "Loading the agent's models…");
  const address = h("code", {}, `sip:${agents.value}@${server.sip}`);
  reveal(byId("by-phone"), ...(agent && server.sip ? ["From a softphone, dial ", address] : []));
}

/** @param {"idle" | "calling" | "live"} state @param {string} status */
function showState(state, status) {
  byId("call-page").dataset.state = state;
  byId("call-status").textContent = status;
  byId("dial-label").textContent = { idle: "Call", calling: "Cancel", live: "Hang up" }[state];
  byId("on-a-call").hidden = state !== "live";
  for (const select of [agents, byId("microphone")]) select.toggleAttribute("disabled", state !== "idle");
  dialButton.toggleAttribute("disabled", state === "idle" && !chosenAgent()?.ready);
  mute.toggleAttribute("disabled", state !== "live" || !current?.call.microphone);
  mute.ariaPressed = "false";
  keypad.enable(state === "live");
}

/** @param {boolean | string} microphone */
function dial(microphone) {
  reveal(advice);
  if (!window.RTCPeerConnection)
    return reveal(advice, "WebRTC is turned off in this browser. Turn it on, or use another.");
  const call = new Call(`whip/${encodeURIComponent(agents.value)}`, { microphone, iceServers: server.ice_servers });
  const ear = new Ear();
  const conversation = new Conversation(call);
  call.on("turn", ({ turn, final }) => turn.keys && !final && keypad.clear());
  call.on("error", (event) => reveal(advice, `The server answered: ${event.message}.`));
  call.on("microphone_lost", () => reveal(advice, "The microphone was disconnected. Type, or call again."));
  call.on("audio_blocked", () => {
    const unblock = () => {
      ear.resume();
      void call.audio.play().then(() => reveal(advice));
    };
    reveal(advice, "This browser is blocking the agent's voice.", button(unblock, {}, "Turn on sound"));
  });
  showState("calling", microphone ? "Opening the microphone and calling…" : "Calling…");
  current = { call, ear, connected: connect(call, ear, conversation) };
}

/** @param {Call} call @param {Ear} ear @param {Conversation} conversation */
async function connect(call, ear, conversation) {
  try {
    await call.start();
  } catch (error) {
    if (current?.call === call) explain(/** @type {Error} */ (error));
    return false;
  }
  const began = performance.now();
  const ticking = setInterval(() => (byId("call-clock").textContent = clock(performance.now() - began)), 250);
  call.on("closed", ({ cause }) => {
    clearInterval(ticking);
    reveal(advice);
    finish(ENDINGS[cause]);
  });
  showState("live", `Connected to ${agents.value}${chosenAgent()?.record ? ", recording" : ""}`);
  if (!call.microphone) message.focus();
  void listMicrophones();
  await ear.listen(call, (ms) => conversation.heard(ms)).catch(reportError);
  return true;
}

/** @param {string} status */
function finish(status) {
  current?.ear.close();
  current = undefined;
  byId("call-clock").textContent = "";
  showState("idle", status);
}

/** @param {Error} error */
function explain(error) {
  finish("Not connected");
  const code = error instanceof CallError ? error.code : "";
  if (code === "unauthorized") return void signIn();
  const canType = code.startsWith("microphone") || code === "insecure_page";
  reveal(advice, error.message, canType && button(() => dial(false), {}, "Call and type instead"));
}

dialButton.addEventListener("click", () => {
  if (!current) return dial(chosenMicrophone());
  current.call.hangUp();
  // A call that had not connected sends no `closed`.
  if (current) finish("Cancelled");
});

agents.addEventListener("change", showAgent);

mute.addEventListener("click", () => {
  if (!current) return;
  current.call.muted = !current.call.muted;
  mute.ariaPressed = String(current.call.muted);
});

// Typing with no call in progress starts one that has no microphone.
byId("composer").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!message.value.trim()) return;
  if (!current && chosenAgent()?.ready) dial(false);
  const { call, ear, connected } = current ?? {};
  if (!(await connected) || !message.value.trim() || !call?.type(message.value)) return;
  ear?.sent();
  message.value = "";
});
