/** @import { CallRecord, ServerEvent } from "../../antiphon.js" */
/** @import { Explain } from "./turn-view.js" */
import { TurnView } from "./turn-view.js";

/** A call's turns, kept in step with its events. */
export class Transcript {
  /** @type {Map<number, TurnView>} */
  #views = new Map();
  #list;
  #callerName;
  #explain;

  /** @param {HTMLOListElement} list It is emptied. @param {string} callerName @param {Explain} [explain] */
  constructor(list, callerName, explain) {
    this.#explain = explain;
    this.#list = list;
    this.#callerName = callerName;
    list.replaceChildren();
  }

  /** A turn's view, made if need be. @param {number} id */
  view(id) {
    let view = this.#views.get(id);
    if (!view) {
      view = new TurnView(this.#callerName, this.#explain);
      const next = Math.min(...[...this.#views.keys()].filter((other) => other > id));
      this.#list.insertBefore(view.element, this.#views.get(next)?.element ?? null);
      this.#views.set(id, view);
    }
    return view;
  }

  /** @param {ServerEvent} event */
  take(event) {
    switch (event.type) {
      case "caller_words":
        return this.view(event.turn).callerSaid(event.text, { partial: true });
      case "agent_words":
        return this.view(event.turn).agentSaid(event.text, { playing: true });
      case "turn":
        return this.view(event.turn.id).show(event.turn, event.final);
      case "discarded":
        return this.#discard(event.turn);
      case "ended":
        return this.show(event.call);
    }
  }

  /** @param {CallRecord} call */
  show(call) {
    for (const turn of call.turns) this.view(turn.id).show(turn, turn.finished);
    if (!call.ended_at) return;
    const kept = new Set(call.turns.map((turn) => turn.id));
    for (const id of this.#views.keys()) if (!kept.has(id)) this.#discard(id);
  }

  /** @param {number} id */
  #discard(id) {
    this.#views.get(id)?.element.remove();
    this.#views.delete(id);
  }
}
