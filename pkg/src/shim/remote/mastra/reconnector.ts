const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 15_000;

/** Waits ever longer between attempts, but not once the tab is back in view. */
export class Reconnector {
  /** Since the stream last carried anything. */
  attempts = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly reconnect: () => void) {}

  schedule(): void {
    this.cancel();
    const delay = Math.min(FIRST_DELAY_MS * 2 ** this.attempts++, LONGEST_DELAY_MS);
    // Clients that lost the same server should not all come back at once.
    this.#timer = setTimeout(this.#fire, delay * (0.75 + Math.random() / 4));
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
