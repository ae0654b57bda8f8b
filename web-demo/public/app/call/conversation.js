// The transcript of the call in progress, with the server's latency and this browser's.

/** @import { Call, Turn } from "../../antiphon.js" */
import { readCall, sleep } from "../api.js";
import { byId, fill, h, reveal } from "../dom.js";
import { callAddress, millis } from "../format.js";
import { STAGES } from "../turn/stages.js";
import { Transcript } from "../turn/transcript.js";
import { waterfall } from "../turn/waterfall.js";
import { keepAtEnd } from "./scrolling.js";

/** A reply's sound and its event travel apart. They are taken to be of one turn when they come this close. */
const PAIRING_MS = 2000;
const followNewest = keepAtEnd(byId("scroller"), [byId("transcript"), byId("epilogue")]);

/** @param {string} id @param {number | null} ms */
function showFigure(id, ms) {
  fill(byId(id), ...(ms === null ? ["–"] : [millis(ms), h("small", {}, " ms")]));
}

export class Conversation {
  #transcript = new Transcript(byId("transcript", HTMLOListElement), "You");
  /** @type {string | undefined} */
  #id;
  #latestTurn = -1;
  /** @type {{turn: Turn, at: number} | undefined} */
  #announced;
  /** @type {{ms: number, at: number} | undefined} */
  #heard;
  #epilogue = h("span", {}, "The call has ended. ");

  /** @param {Call} call */
  constructor(call) {
    followNewest();
    reveal(byId("epilogue"));
    showFigure("server-figure", null);
    showFigure("browser-figure", null);
    call.on("call", (event) => (this.#id = event.call.id));
    for (const type of /** @type {const} */ (["caller_words", "agent_words", "discarded", "turn", "ended"])) {
      call.on(type, (event) => this.#transcript.take(event));
    }
    call.on("turn", ({ turn, final }) => this.#onTurn(turn, final));
    call.on("closed", () => this.#close());
  }

  /** This browser heard a reply begin, so long after the caller's last sound. @param {number} ms */
  heard(ms) {
    this.#heard = { ms, at: performance.now() };
    this.#pair();
  }

  /** @param {Turn} turn @param {boolean} final */
  #onTurn(turn, final) {
    if (final) byId("announcer").textContent = `Agent: ${turn.agent_text}`;
    // A turn is answered a second time when the caller had not finished.
    if (turn.latency_ms === null || (final && turn.id <= this.#latestTurn)) return;
    this.#latestTurn = turn.id;
    showFigure("server-figure", turn.latency_ms);
    showFigure("browser-figure", null);
    this.#announced = { turn, at: performance.now() };
    this.#pair();
  }

  #pair() {
    if (!this.#announced || !this.#heard) return;
    const [{ turn, at }, heard] = [this.#announced, this.#heard];
    // An acknowledgement is heard before the answer is announced.
    const lead = Math.max(0, (turn.answer_ms ?? 0) - (turn.latency_ms ?? 0));
    if (heard.at < at - lead - PAIRING_MS || heard.at > at + PAIRING_MS) return;
    // So early a sound is the reply before, such as a greeting that began just as a message was typed.
    if (heard.ms < (turn.latency_ms ?? 0) / 2) return;
    this.#announced = this.#heard = undefined;
    showFigure("browser-figure", heard.ms);
    this.#transcript.view(turn.id).heardAfter(heard.ms);
  }

  /** Hanging up closes the data channel, so the last turn's ending comes from the API. */
  async #close() {
    const id = this.#id;
    const link = id && h("a", { href: callAddress(id) }, "Review it");
    reveal(byId("epilogue"), this.#epilogue, link);
    for (let tries = 0; id && tries < 10; tries++) {
      const record = await readCall(id).catch(() => undefined);
      if (!this.#epilogue.isConnected) return;
      if (record?.ended_at) return this.#transcript.show(record);
      await sleep(300);
    }
  }
}

/** The default ceilings, laid end to end, to show a first visitor what a turn will look like. */
function plan() {
  const spans = [[0, 400], [60, 120], [180, 10], [190, 140], [330, 150], [480, 20]]; // prettier-ignore
  const stages = STAGES.map(({ span }, at) => {
    const [start_ms, ceiling_ms] = spans[at] ?? [];
    return [span, { start_ms, ceiling_ms, duration_ms: ceiling_ms }];
  });
  return waterfall({ stages: Object.fromEntries(stages), budget_ms: 500, latency_ms: null, speculation: null });
}

byId("plan").prepend(plan());
