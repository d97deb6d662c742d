import { callSafely } from "../../shim/error.js";

/** For where there are no frames: a hidden tab, a worker, a server. */
const FRAMELESS_MS = 16;
/** For a tab that hides while a frame is awaited. */
const LOST_FRAME_MS = 100;

interface Entry<State> {
  listener: (state: State) => void;
  seen: State;
  throttleMs: number;
}

/** Tells subscribers of a new state: at once if that is urgent, otherwise at most once a frame. */
export class Subscribers<State> {
  readonly #entries = new Set<Entry<State>>();
  #cancel: (() => void) | undefined;
  #restsUntil = 0;
  #depth = 0;
  #isOwed = false;

  constructor(private readonly getState: () => State) {}

  add(listener: (state: State) => void, throttleMs = 0): () => void {
    const entry = { listener, seen: this.getState(), throttleMs };
    this.#entries.add(entry);
    this.#restsUntil = 0;
    callSafely(listener, entry.seen);
    return () => void this.#entries.delete(entry);
  }

  clear(): void {
    this.#entries.clear();
    this.#cancel?.();
  }

  readonly notify = (isUrgent: boolean): void => {
    if (this.#entries.size === 0) return;
    if (isUrgent) {
      this.#isOwed = true;
      this.batch(() => {});
    } else if (!this.#cancel) {
      this.#awaitFrame();
    }
  };

  /** Makes several changes appear as one. */
  batch<Value>(change: () => Value): Value {
    this.#depth++;
    try {
      return change();
    } finally {
      // A subscriber that changes the state again is served by this loop, not by a nested one.
      while (this.#depth === 1 && this.#isOwed) this.#flush();
      this.#depth--;
    }
  }

  #flush(): void {
    this.#isOwed = false;
    this.#cancel?.();
    for (const entry of this.#entries) {
      const state = this.getState();
      if (entry.seen !== state) callSafely(entry.listener, (entry.seen = state));
    }
  }

  #awaitFrame(): void {
    const fire = (): void => {
      this.#cancel?.();
      // All are told together, as often as the most eager one asks.
      const throttleMs = Math.min(...Array.from(this.#entries, (entry) => entry.throttleMs));
      this.#restsUntil = performance.now() + throttleMs;
      this.notify(true);
    };
    const hasFrames = typeof requestAnimationFrame === "function" && !globalThis.document?.hidden;
    const waitMs = hasFrames ? this.#restsUntil - performance.now() : FRAMELESS_MS;
    const frame = waitMs > 0 ? undefined : requestAnimationFrame(fire);
    const timer = setTimeout(fire, waitMs > 0 ? waitMs : LOST_FRAME_MS);
    this.#cancel = () => {
      this.#cancel = undefined;
      clearTimeout(timer);
      if (frame !== undefined) globalThis.cancelAnimationFrame?.(frame);
    };
  }
}
