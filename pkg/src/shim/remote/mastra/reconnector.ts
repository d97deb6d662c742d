import { backoffMs } from "../../http/backoff.js";

const LONGEST_DELAY_MS = 15_000;

/** Waits ever longer between attempts, but not once the tab is back in view. */
export class Reconnector {
  /** Since the stream last carried anything. */
  attempts = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly reconnect: () => void) {}

  schedule(): void {
    this.cancel();
    this.#timer = setTimeout(this.#fire, backoffMs(this.attempts++, LONGEST_DELAY_MS));
    globalThis.document?.addEventListener("visibilitychange", this.#onVisibility);
  }

  cancel(): void {
    clearTimeout(this.#timer);
    globalThis.document?.removeEventListener("visibilitychange", this.#onVisibility);
  }

  readonly #fire = (): void => {
    this.cancel();
    this.reconnect();
  };

  readonly #onVisibility = (): void => {
    if (document.visibilityState === "visible") this.#fire();
  };
}
