import type { ReactiveControllerHost } from "lit";
import type { Message } from "../message.js";

const BATCH = 50;

/** Draws a long history from its end, a batch in each task, so that opening it blocks nothing. */
export class Backlog {
  #firstId: string | undefined;
  #undrawn = 0;
  #isDue = false;

  constructor(private readonly host: ReactiveControllerHost) {}

  /** How many of the earliest messages wait for a later drawing. */
  undrawn(messages: readonly Message[]): number {
    if (messages[0]?.id !== this.#firstId) this.#undrawn = Infinity;
    this.#firstId = messages[0]?.id;
    this.#undrawn = Math.max(0, Math.min(this.#undrawn, messages.length - BATCH));
    if (this.#undrawn > 0 && !this.#isDue) {
      this.#isDue = true;
      setTimeout(() => {
        this.#isDue = false;
        this.#undrawn -= BATCH;
        this.host.requestUpdate();
      });
    }
    return this.#undrawn;
  }
}
