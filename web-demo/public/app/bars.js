const QUIETEST_DB = -60;
/** CSS pixels from one bar to the next. */
const PITCH = 4;

/** From 0 to 1, on a decibel scale. @param {number} rms */
export function loudness(rms) {
  return Math.min(1, Math.max(0, 1 - (20 * Math.log10(rms)) / QUIETEST_DB));
}

/**
 * Draws sound as bars, in the canvas's CSS colour.
 * @param {HTMLCanvasElement} canvas
 * @param {(bar: number, bars: number) => number} level The RMS of each bar.
 */
export function drawBars(canvas, level) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pen = canvas.getContext("2d");
  if (!pen || !width) return;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = getComputedStyle(canvas).color;
  const bars = Math.floor(width / PITCH);
  for (let bar = 0; bar < bars; bar++) {
    const tall = Math.max(2, loudness(level(bar, bars)) ** 1.5 * height);
    pen.globalAlpha = tall > 2 ? 1 : 0.35;
    pen.fillRect(bar * PITCH, (height - tall) / 2, PITCH / 2, tall);
  }
}

/**
 * Calls `draw` now, and whenever the canvas changes size or colour.
 * @param {HTMLCanvasElement} canvas @param {() => void} draw @param {AbortSignal} [signal]
 */
export function keepDrawn(canvas, draw, signal) {
  const observer = new ResizeObserver(draw);
  observer.observe(canvas);
  signal?.addEventListener("abort", () => observer.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw, { signal });
}
