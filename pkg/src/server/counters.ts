// Counts that expire: of visitors' turns, and of the runs of an approved call.

import { toHex } from "@exodus/bytes/hex.js";
import type { ThreadStore } from "./store/types.js";

/** About 20 MB. Past it, the counter that has been idle longest is forgotten. */
const MAX_COUNTERS = 100_000;

export class Counters {
  /** In the order of their last use. */
  readonly #counters = new Map<string, { count: number; expiresAt: number }>();

  /**
   * Adds one to the counter that `name` stands for, and gives its new value. It is the store's, if
   * there is one that counts, and otherwise this object's.
   */
  async increment(name: unknown, lifetimeMs: number, store?: ThreadStore): Promise<number> {
    const bytes = new TextEncoder().encode(JSON.stringify(name));
    const key = toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
    if (store?.increment) return store.increment(key, lifetimeMs);

    const now = Date.now();
    let counter = this.#counters.get(key);
    if (!counter || counter.expiresAt <= now) counter = { count: 0, expiresAt: now + lifetimeMs };
    this.#counters.delete(key);
    this.#counters.set(key, counter);
    if (this.#counters.size > MAX_COUNTERS) {
      this.#counters.delete(this.#counters.keys().next().value as string);
    }
    return ++counter.count;
  }
}
