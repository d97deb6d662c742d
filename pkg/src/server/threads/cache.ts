import type { LoadedThread } from "./thread.js";

/** In characters of stored JSON. It holds two threads of the default `maxThreadBytes`. */
const MAX_SIZE = 64 * 2 ** 20;
/** About what a copy takes besides its items. */
const THREAD_SIZE = 4096;

/**
 * Whole copies of the threads that this process served last, so that the next turn reads only what
 * has changed. A copy is never used without that read.
 */
export class ThreadCache {
  /** The least recently used comes first. */
  readonly #entries = new Map<string, { thread: LoadedThread; size: number }>();
  #size = 0;

  get(userId: string, threadId: string): LoadedThread | undefined {
    return this.#entries.get(threadKey(userId, threadId))?.thread.clone();
  }

  /** Keeps the copy if it is whole, and forgets the thread if that is gone. */
  put(thread: LoadedThread): void {
    if (thread.exists && !thread.isWhole) return;
    const key = threadKey(thread.userId, thread.id);
    this.#delete(key);
    if (!thread.exists) return;
    const size = thread.data.size + THREAD_SIZE;
    this.#entries.set(key, { thread, size });
    this.#size += size;
    for (const oldest of this.#entries.keys()) {
      if (this.#size <= MAX_SIZE) break;
      this.#delete(oldest);
    }
  }

  #delete(key: string): void {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }
}

/**
 * The key of whatever a process holds for a thread. Nothing is ever looked up by an id that a page
 * gave without its user. Neither id can hold a line break.
 */
export function threadKey(userId: string, threadId: string): string {
  return `${userId}\n${threadId}`;
}
