/** @import { CallRecord } from "../../antiphon.js" */
/** @import { Transcript } from "../turn/transcript.js" */
import { recordingAddress } from "../api.js";
import { drawBars } from "../bars.js";
import { button, h, icon, reveal } from "../dom.js";
import { clock } from "../format.js";

/** A longer recording plays, but is not downloaded whole to be drawn. */
const LONGEST_DRAWN_S = 600;
const DRAWING_RATE = 8000;
/** A turn is played from a little before its first sound. */
const LEAD_IN_MS = 200;

/** @param {string} address @param {HTMLCanvasElement[]} canvases @param {AbortSignal} signal */
async function drawTracks(address, canvases, signal) {
  const file = await (await fetch(address, { signal })).arrayBuffer();
  const sound = await new OfflineAudioContext(2, 1, DRAWING_RATE).decodeAudioData(file);
  canvases.forEach((canvas, track) => {
    const samples = sound.getChannelData(track);
    const level = (/** @type {number} */ bar, /** @type {number} */ bars) => {
      const part = samples.subarray((bar * samples.length) / bars, ((bar + 1) * samples.length) / bars);
      return Math.sqrt(part.reduce((sum, sample) => sum + sample * sample, 0) / Math.max(1, part.length));
    };
    drawBars(canvas, level, signal);
  });
}

/**
 * Plays a call's recording, gives each turn a button that plays from it, and marks the turn being heard.
 * @param {CallRecord} call @param {Transcript} transcript @param {AbortSignal} signal
 */
export function player(call, transcript, signal) {
  const address = recordingAddress(call.id);
  const audio = h("audio", { controls: "", preload: "metadata", src: address, "aria-label": "Recording" });
  const canvases = [h("canvas", { class: "caller" }), h("canvas", { class: "agent" })];
  const tracks = h("div", { class: "tracks", "aria-hidden": "true" }, ...canvases);
  const names = ["caller", "agent"].map((name) => h("span", { class: `speaker ${name}` }, name));
  const picture = h("div", { class: "picture" }, ...names, tracks);
  const download = h("a", { href: address, download: `${call.id}.wav` }, "Download WAV");
  const element = h("section", { class: "card player", "aria-label": "Recording" }, picture, audio, download);

  const playFrom = (/** @type {number} */ ms) => {
    audio.currentTime = Math.max(0, ms) / 1000;
    // It is rejected by a pause that follows at once, or by a fault that `error` reports.
    audio.play().catch(() => {});
  };
  for (const { id, offset_ms } of call.turns) {
    const attributes = { class: "seek", "aria-label": `Play from ${clock(offset_ms)}` };
    transcript
      .view(id)
      .element.prepend(button(() => playFrom(offset_ms - LEAD_IN_MS), attributes, icon("play"), clock(offset_ms)));
  }
  tracks.addEventListener("click", (event) => {
    if (audio.duration) playFrom((event.offsetX / tracks.clientWidth) * audio.duration * 1000);
  });
  audio.addEventListener("timeupdate", () => {
    tracks.style.setProperty("--played", String(audio.currentTime / audio.duration));
    const heard = call.turns.findLast((turn) => turn.offset_ms - LEAD_IN_MS <= audio.currentTime * 1000 + 1);
    for (const turn of call.turns) transcript.view(turn.id).element.ariaCurrent = turn === heard ? "true" : null;
  });
  audio.addEventListener("loadedmetadata", () => {
    if (audio.duration > LONGEST_DRAWN_S) picture.remove();
    else drawTracks(address, canvases, signal).catch(() => picture.remove());
  });
  audio.addEventListener("error", () =>
    reveal(element, h("p", { class: "faint" }, "The recording could not be read. It may have expired.")),
  );
  signal.addEventListener("abort", () => audio.pause());
  return element;
}
