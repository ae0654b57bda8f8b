/** @import { Call } from "../../antiphon.js" */
/** @import { Block } from "./stopwatch.js" */
import { byId } from "../dom.js";
import { Meter } from "./meter.js";
import { Stopwatch } from "./stopwatch.js";

const WORKLET = new URL("levels.worklet.js", import.meta.url);
const meters = {
  caller: new Meter(byId("caller-meter", HTMLCanvasElement)),
  agent: new Meter(byId("agent-meter", HTMLCanvasElement)),
};

/** Listens to both sides of one call, to move the meters and time the replies. Make it in a click. */
export class Ear {
  #context = new AudioContext({ latencyHint: "interactive" });
  #stopwatch = new Stopwatch();
  /** @type {AudioWorkletNode | undefined} */
  #node;

  /** @param {Call} call @param {(ms: number) => void} onReply */
  async listen(call, onReply) {
    // An insecure page has no worklets. It can still call by typing, with no meters.
    if (!this.#context.audioWorklet) return;
    const failure = await this.#context.audioWorklet.addModule(WORKLET).catch((error) => error);
    if (this.#context.state === "closed") return;
    if (failure) throw failure;
    const node = new AudioWorkletNode(this.#context, "levels", { numberOfInputs: 2, outputChannelCount: [1] });
    if (call.microphone) this.#context.createMediaStreamSource(call.microphone).connect(node, 0, 0);
    this.#context.createMediaStreamSource(call.voice).connect(node, 0, 1);
    // Its output is silence. Only a node that leads to the speakers is sure to run.
    node.connect(this.#context.destination);
    node.port.onmessage = (/** @type {MessageEvent<Block[]>} */ { data: blocks }) => {
      meters.caller.push(Math.max(...blocks.map((block) => block.caller)));
      meters.agent.push(Math.max(...blocks.map((block) => block.agent)));
      for (const block of blocks) {
        const latency = this.#stopwatch.hear(block);
        if (latency !== undefined) onReply(latency);
      }
    };
    this.#node = node;
  }

  /** The caller typed, or pressed a key. */
  sent() {
    this.#stopwatch.sent(this.#context.currentTime * 1000);
  }

  resume() {
    void this.#context.resume();
  }

  close() {
    if (this.#node) this.#node.port.onmessage = null;
    void this.#context.close();
    meters.caller.clear();
    meters.agent.clear();
  }
}
