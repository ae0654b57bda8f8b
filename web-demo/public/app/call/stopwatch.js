/** @typedef {{ms: number, caller: number, agent: number}} Block The RMS of each voice over about 5 ms. */

/** -42 dBFS. */
const AUDIBLE = 0.008;
/** A shorter gap in the agent's voice is a gap between words. */
const REPLY_GAP_MS = 200;
/** A shorter sound from the caller is a click. */
const SHORTEST_SPEECH_MS = 20;
/** Speech is 12 dB over the room, and within 26 dB of the caller's recent peak. */
const OVER_FLOOR = 4;
const UNDER_PEAK = 0.05;
/** As at the server, a word may then fade to -55 dBFS, 10 dB over the room and 33 dB under the peak. */
const FADED = 0.0018;
const FADED_OVER_FLOOR = 3.2;
const FADED_UNDER_PEAK = 0.022;
/** How far a last consonant reaches from its vowel, and the longest stop before it. */
const LONGEST_FADE_MS = 200;
const LONGEST_STOP_MS = 80;
/** For each block: the floor rises by about 2 dB a second, and the peak falls by as much. */
const FLOOR_RISE = 1.001;
const PEAK_FALL = 0.999;

/** Times each reply from the caller's last sound to the agent's first, with no help from the server. */
export class Stopwatch {
  #floor = AUDIBLE;
  #peak = 0;
  #callerQuiet = 0;
  #callerLoud = -Infinity;
  #agentLoud = -Infinity;
  /** @type {number | undefined} */
  #callerEnd;

  /** The caller typed, or pressed a key. @param {number} ms */
  sent(ms) {
    this.#callerEnd = ms;
  }

  /** Returns the latency, if a reply begins in this block. @param {Block} block */
  hear({ ms, caller, agent }) {
    this.#hearCaller(ms, caller);
    if (agent < AUDIBLE) return undefined;
    const [begins, callerEnd] = [ms - this.#agentLoud > REPLY_GAP_MS, this.#callerEnd];
    this.#agentLoud = ms;
    if (!begins || callerEnd === undefined) return undefined;
    this.#callerEnd = undefined;
    // An agent that starts over the caller has no latency.
    return callerEnd < ms ? ms - callerEnd : undefined;
  }

  /** @param {number} ms @param {number} rms */
  #hearCaller(ms, rms) {
    this.#floor = Math.max(FADED / FADED_OVER_FLOOR, Math.min(rms, this.#floor * FLOOR_RISE));
    this.#peak = Math.max(rms, this.#peak * PEAK_FALL);
    if (rms < Math.max(AUDIBLE, this.#floor * OVER_FLOOR, this.#peak * UNDER_PEAK)) this.#callerQuiet = ms;
    else if (ms - this.#callerQuiet >= SHORTEST_SPEECH_MS) this.#callerEnd = this.#callerLoud = ms;

    const fading = ms - this.#callerLoud <= LONGEST_FADE_MS && ms - (this.#callerEnd ?? -Infinity) <= LONGEST_STOP_MS;
    const faintest = Math.max(FADED, this.#floor * FADED_OVER_FLOOR, this.#peak * FADED_UNDER_PEAK);
    if (fading && rms > faintest) this.#callerEnd = ms;
  }
}
