// Tells a process's readers of their user's list of threads, which any process may change.

import { PAGE_SIZE } from "../../conversation/thread/protocol.js";
import type { Thread } from "../../shim/run/state.js";
import type { Database } from "./database.js";
import { listThreads } from "./listing.js";
import { Ticker } from "./ticker.js";

const POLL_MS = 3_000;

type ListListener = (threads: Thread[]) => void;

export class ListWatcher {
  /** By user, each listener with the fingerprint of the list that it last got. */
  readonly #listeners = new Map<string, Map<ListListener, string | undefined>>();
  readonly #ticker = new Ticker({
    watchMs: POLL_MS,
    intervalMs: () => POLL_MS,
    // The next poll takes what a failed one leaves.
    tick: () => this.#poll().catch(() => {}),
  });

  constructor(private readonly database: Database) {}

  /** The listener gets the first page within seconds, and whenever it changes. Returns what removes it. */
  watch(userId: string, listener: ListListener): () => void {
    const listeners = this.#listeners.get(userId) ?? new Map<ListListener, string | undefined>();
    this.#listeners.set(userId, listeners.set(listener, undefined));
    const member = this.#ticker.join();
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(userId);
      void this.#ticker.leave(member);
    };
  }

  /** One list at a time, so that this never takes more than one of the store's connections. */
  async #poll(): Promise<void> {
    const userIds = [...this.#listeners.keys()];
    const fingerprints = await this.database.call((store) =>
      store.fingerprints(userIds, PAGE_SIZE),
    );
    for (const [index, userId] of userIds.entries()) {
      const listeners = this.#listeners.get(userId);
      const behind = [...(listeners ?? [])].filter(([, known]) => known !== fingerprints[index]);
      if (behind.length === 0) continue;
      const { threads } = await listThreads(this.database, userId);
      for (const [listener] of behind) {
        if (!listeners?.has(listener)) continue;
        listeners.set(listener, fingerprints[index]);
        listener(threads);
      }
    }
  }
}
