// A browser opens six HTTP/1.1 connections to a host, for all its tabs together. Streams may hold
// only some of them, or nothing else on the site would load.

const SLOTS = 3;

/** The right to keep a stream open, as one of a few Web Locks. */
export class StreamSlot {
  #release: (() => void) | undefined;
  #taking: Promise<boolean> | undefined;

  /** Resolves to whether the slot is held. Where tabs have no locks to share, it always is. */
  take(): Promise<boolean> {
    const locks = globalThis.document && globalThis.navigator?.locks;
    if (!locks || this.#release) return Promise.resolve(true);
    return (this.#taking ??= this.#takeAny(locks)
      // A sandboxed frame has the API, and is refused every lock.
      .catch(() => true)
      .finally(() => (this.#taking = undefined)));
  }

  release(): void {
    this.#release?.();
    this.#release = undefined;
  }

  async #takeAny(locks: LockManager): Promise<boolean> {
    for (let slot = 0; slot < SLOTS && !this.#release; slot++) {
      await new Promise<void>((answered, refused) => {
        const hold = (lock: Lock | null): Promise<void> | void => {
          answered();
          if (lock) return new Promise((release) => (this.#release = release));
        };
        locks.request(`millrace:stream:${slot}`, { ifAvailable: true }, hold).catch(refused);
      });
    }
    return !!this.#release;
  }
}
