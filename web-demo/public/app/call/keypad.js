import { button, byId } from "../dom.js";

const KEYS = [..."123456789*0#"];
const MOST_SHOWN = 16;
const [toggle, pad, pressed] = [byId("show-keypad"), byId("keypad"), byId("pressed")];

/** A telephone's keys. While it is open, the keyboard presses them too. */
export class Keypad {
  /** @param {(key: string) => void} onKey */
  constructor(onKey) {
    const press = (/** @type {string} */ key) => {
      pressed.textContent = (pressed.textContent + key).slice(-MOST_SHOWN);
      onKey(key);
    };
    pad.append(...KEYS.map((key) => button(() => press(key), {}, key)));
    toggle.addEventListener("click", () => this.#open(Boolean(pad.hidden)));
    addEventListener("keydown", (event) => {
      // AltGr, which some layouts need for `#`, reads as Ctrl with Alt.
      const taken = event.target instanceof HTMLInputElement || event.metaKey || event.ctrlKey !== event.altKey;
      if (pad.offsetParent && KEYS.includes(event.key) && !taken && !event.repeat) press(event.key);
    });
  }

  /** @param {boolean} enabled */
  enable(enabled) {
    toggle.toggleAttribute("disabled", !enabled);
    this.#open(false);
    this.clear();
  }

  clear() {
    pressed.textContent = "";
  }

  /** @param {boolean} open */
  #open(open) {
    pad.hidden = !open;
    toggle.ariaExpanded = String(open);
  }
}
