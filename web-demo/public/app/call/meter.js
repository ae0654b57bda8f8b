import { drawBars, loudness } from "../bars.js";

/** More than the widest meter shows. */
const LEVELS_KEPT = 300;

/** The last few seconds of one voice, newest at the right. */
export class Meter {
  /** @type {number[]} */
  #levels = [];
  #canvas;
  #redraw;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    this.#redraw = drawBars(canvas, (bar, bars) => this.#levels.at(bar - bars) ?? 0);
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
    const now = String(10 * Math.round(10 * loudness(this.#levels.at(-1) ?? 0)));
    if (this.#canvas.ariaValueNow !== now) this.#canvas.ariaValueNow = now;
    if (!document.hidden) this.#redraw();
  }
}
