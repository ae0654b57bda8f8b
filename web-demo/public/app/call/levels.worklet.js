// Measures both voices on one audio clock, so that the page's own delays do not enter the latency.

/** About 5 ms at 48 kHz. */
const BLOCK_SAMPLES = 256;
const BLOCKS_A_MESSAGE = 12;

/** @param {Float32Array | undefined} samples */
const energy = (samples) => samples?.reduce((sum, sample) => sum + sample * sample, 0) ?? 0;

registerProcessor(
  "levels",
  class extends AudioWorkletProcessor {
    /** @type {import("./stopwatch.js").Block[]} */
    blocks = [];
    caller = 0;
    agent = 0;
    samples = 0;

    /** @param {Float32Array[][]} inputs @param {Float32Array[][]} outputs */
    process(inputs, outputs) {
      this.caller += energy(inputs[0]?.[0]);
      this.agent += energy(inputs[1]?.[0]);
      this.samples += outputs[0]?.[0]?.length ?? 0;
      if (this.samples >= BLOCK_SAMPLES) {
        const [caller, agent] = [Math.sqrt(this.caller / this.samples), Math.sqrt(this.agent / this.samples)];
        this.blocks.push({ ms: currentTime * 1000, caller, agent });
        this.caller = this.agent = this.samples = 0;
      }
      if (this.blocks.length === BLOCKS_A_MESSAGE) this.port.postMessage(this.blocks.splice(0));
      return true;
    }
  },
);
