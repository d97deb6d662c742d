/** Beyond this, `setTimeout` fires at once. */
export const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

/** Fires when nothing has happened for a while. Noting activity costs no timer. */
export class Deadline {
  #allowedMs = Infinity;
  #since = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly onExpiry: () => void) {
    // A frozen tab runs no timers, and its connection may have died meanwhile.
    globalThis.document?.addEventListener("visibilitychange", this.#check);
  }

  allow(ms: number): void {
    this.#allowedMs = ms;
    this.touch();
    this.#check();
  }

  touch(): void {
    this.#since = Date.now();
  }

  clear(): void {
    clearTimeout(this.#timer);
    globalThis.document?.removeEventListener("visibilitychange", this.#check);
  }

  readonly #check = (): void => {
    clearTimeout(this.#timer);
    const left = this.#since + this.#allowedMs - Date.now();
    if (left <= 0) this.onExpiry();
    else if (left < Infinity)
      this.#timer = setTimeout(this.#check, Math.min(left, LONGEST_TIMER_MS));
  };
}
