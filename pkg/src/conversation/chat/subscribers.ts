import { callSafely } from "../../shim/error.js";

/** For where there are no frames: a hidden tab, a worker, a server. */
const FRAMELESS_MS = 16;
/** For a tab that hides while a frame is awaited. */
const LOST_FRAME_MS = 100;

/** Tells subscribers of a new state: at once if that is urgent, otherwise once a frame. */
export class Subscribers<State> {
  readonly #entries = new Set<{ listener: (state: State) => void; seen: State }>();
  #cancel: (() => void) | undefined;
  #depth = 0;
  #isOwed = false;

  constructor(private readonly getState: () => State) {}

  add(listener: (state: State) => void): () => void {
    const entry = { listener, seen: this.getState() };
    this.#entries.add(entry);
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
      this.notify(true);
    };
    const hasFrames = typeof requestAnimationFrame === "function" && !globalThis.document?.hidden;
    const frame = hasFrames ? requestAnimationFrame(fire) : undefined;
    const timer = setTimeout(fire, hasFrames ? LOST_FRAME_MS : FRAMELESS_MS);
    this.#cancel = () => {
      this.#cancel = undefined;
      clearTimeout(timer);
      if (frame !== undefined) globalThis.cancelAnimationFrame?.(frame);
    };
  }
}
