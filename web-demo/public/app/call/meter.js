import { drawBars, keepDrawn, loudness } from "../bars.js";

/** More than the widest meter shows. */
const LEVELS_KEPT = 300;

/** The last few seconds of one voice, newest at the right. */
export class Meter {
  /** @type {number[]} */
  #levels = [];
  #canvas;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    keepDrawn(canvas, () => this.#draw());
  }

  /** @param {number} rms */
  push(rms) {
    if (this.#levels.push(rms) > LEVELS_KEPT) this.#levels.shift();
    this.#draw();
  }

  clear() {
    this.#levels = [];
    this.#draw();
  }

  #draw() {
    this.#canvas.ariaValueNow = String(Math.round(100 * loudness(this.#levels.at(-1) ?? 0)));
    if (!document.hidden) drawBars(this.#canvas, (bar, bars) => this.#levels.at(bar - bars) ?? 0);
  }
}
