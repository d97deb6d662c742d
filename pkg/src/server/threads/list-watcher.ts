// Tells a process's readers of their user's list of threads, which any process may change.

import type { Thread } from "../../shim/run/state.js";
import type { Database } from "./database.js";
import { listThreads } from "./listing.js";

const POLL_MS = 3_000;

type ListListener = (threads: Thread[]) => void;

export class ListWatcher {
  /** By user. */
  readonly #listeners = new Map<string, Set<ListListener>>();
  #timer: ReturnType<typeof setInterval> | undefined;
  #isPolling = false;

  constructor(private readonly database: Database) {}

  /** The listener gets the first page every few seconds. Returns what removes it. */
  watch(userId: string, listener: ListListener): () => void {
    const listeners = this.#listeners.get(userId) ?? new Set();
    this.#listeners.set(userId, listeners.add(listener));
    this.#timer ??= setInterval(() => void this.#poll(), POLL_MS);
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(userId);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  /** One user at a time, so that this never takes more than one of the store's connections. */
  async #poll(): Promise<void> {
    if (this.#isPolling) return;
    this.#isPolling = true;
    for (const userId of [...this.#listeners.keys()]) {
      const page = await listThreads(this.database, userId, undefined).catch(() => undefined);
      if (!page) break;
      for (const listener of this.#listeners.get(userId) ?? []) listener(page.threads);
    }
    this.#isPolling = false;
  }
}
