const QUIETEST_DB = -60;
/** CSS pixels from one bar to the next. */
const PITCH = 4;
const THINNEST = 2;

/** From 0 to 1, on a decibel scale. @param {number} rms */
export function loudness(rms) {
  return Math.min(1, Math.max(0, 1 - (20 * Math.log10(rms)) / QUIETEST_DB));
}

/**
 * Draws sound as bars in the canvas's CSS colour, and again whenever its size or colour changes. Returns a function
 * that draws afresh. That one reads no layout, since the models may be sharing this machine's CPU.
 * @param {HTMLCanvasElement} canvas
 * @param {(bar: number, bars: number) => number} level The RMS of each bar.
 * @param {AbortSignal} [signal]
 */
export function drawBars(canvas, level, signal) {
  const pen = canvas.getContext("2d");
  let [width, height, drawn] = [0, 0, ""];
  const draw = () => {
    const bars = Math.floor(width / PITCH);
    const heights = Array.from({ length: bars }, (_, bar) => Math.round(loudness(level(bar, bars)) ** 1.5 * height));
    if (!pen || drawn === heights.join()) return;
    drawn = heights.join();
    pen.clearRect(0, 0, width, height);
    for (const sounding of [false, true]) {
      pen.globalAlpha = sounding ? 1 : 0.35;
      pen.beginPath();
      heights.forEach((tall, bar) => {
        const shown = Math.max(THINNEST, tall);
        if (tall > THINNEST === sounding) pen.rect(bar * PITCH, (height - shown) / 2, PITCH / 2, shown);
      });
      pen.fill();
    }
  };
  const fit = () => {
    [width, height, drawn] = [canvas.clientWidth, canvas.clientHeight, ""];
    if (!pen || !width) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = getComputedStyle(canvas).color;
    draw();
  };
  const observer = new ResizeObserver(fit);
  observer.observe(canvas);
  signal?.addEventListener("abort", () => observer.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", fit, { signal });
  return draw;
}
