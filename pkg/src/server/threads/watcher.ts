// Tells a process's readers what is new. Output of its own runs comes straight from them, once it
// is stored. The rest is polled, for all readers in one call.

import type { Cursor } from "../../conversation/thread/protocol.js";
import type { ThreadNews } from "../store/types.js";
import { threadKey } from "./cache.js";
import type { Database } from "./database.js";
import type { LoadedThread } from "./thread.js";

/** The most chunks that one reader gets from one poll. */
export const POLL_LIMIT = 64;
const LIVE_MS = 50;
const IDLE_MS = 500;
/** After an outage every lease has lapsed, and its holder gets this long to renew it. */
const GRACE_MS = 1_500;

/** What a reader has. */
export interface Position {
  userId: string;
  threadId: string;
  revision: number;
  cursor: Cursor | undefined;
}

export interface News extends ThreadNews {
  /** A current copy, which spares the reader a read. */
  thread?: LoadedThread;
}

interface Waiter extends Position {
  pollAt: number;
  resolve(news: News | undefined): void;
}

export class Watcher {
  /** By user and thread. */
  readonly #waiters = new Map<string, Set<Waiter>>();
  /** By user, thread and lease, this process's runs: the position of their next chunk, and their latest ones. */
  readonly #own = new Map<string, News & { thread: LoadedThread; next: number }>();
  #timer: ReturnType<typeof setInterval> | undefined;
  #isPolling = false;

  constructor(private readonly database: Database) {}

  /** `news` resolves when there is any, or to `undefined` once `cancel` is called. */
  next(position: Position, isUrgent: boolean): { news: Promise<News | undefined>; cancel(): void } {
    const { userId, threadId, cursor } = position;
    const own = cursor && this.#own.get(leaseKey(userId, threadId, cursor.lease));
    if (own?.output.length && cursor?.position === own.next - own.output.length) {
      return { news: Promise.resolve(own), cancel() {} };
    }
    const isLevel = own && own.next === cursor.position && own.thread.revision <= position.revision;
    const waitMs = isLevel || (!cursor && !isUrgent) ? IDLE_MS : 0;
    const waiter = { ...position, pollAt: Date.now() + waitMs } as Waiter;
    const news = new Promise<News | undefined>((resolve) => (waiter.resolve = resolve));
    const key = threadKey(userId, threadId);
    this.#waiters.set(key, (this.#waiters.get(key) ?? new Set()).add(waiter));
    this.#timer ??= setInterval(() => void this.#poll(), LIVE_MS);
    if (waitMs === 0 && (isUrgent || own)) void this.#poll();
    return { news, cancel: () => this.#answer(waiter, undefined) };
  }

  /** A run of this process has stored `output`, and its next chunk will have the position `next`. */
  publish(thread: LoadedThread, lease: string, next: number, output: string[]): void {
    const { revision } = thread;
    // The thread's lease as it is now: a later write may release it before its output is published.
    const news = { revision, lease: thread.lease, isLapsed: false, output, thread, next };
    this.#own.set(leaseKey(thread.userId, thread.id, lease), news);
    for (const waiter of this.#waiters.get(threadKey(thread.userId, thread.id)) ?? []) {
      if (waiter.cursor?.lease !== lease || waiter.cursor.position !== next - output.length)
        continue;
      if (output.length === 0 && revision <= waiter.revision) continue;
      this.#answer(waiter, news);
    }
  }

  unpublish(thread: LoadedThread, lease: string): void {
    if (this.#own.delete(leaseKey(thread.userId, thread.id, lease))) this.wake(thread);
  }

  /** This process has written the thread. */
  wake({ userId, id }: LoadedThread): void {
    const waiters = [...(this.#waiters.get(threadKey(userId, id)) ?? [])];
    const polled = waiters.filter(({ cursor }) => !this.isOwn(userId, id, cursor?.lease));
    for (const waiter of polled) waiter.pollAt = 0;
    if (polled.length > 0) void this.#poll();
  }

  isOwn(userId: string, threadId: string, lease: string | undefined): boolean {
    return this.#own.has(leaseKey(userId, threadId, lease));
  }

  async #poll(): Promise<void> {
    if (this.#isPolling) return;
    if (this.#waiters.size === 0) {
      clearInterval(this.#timer);
      return void (this.#timer = undefined);
    }
    const now = Date.now();
    const due: Waiter[] = [];
    for (const waiters of this.#waiters.values()) {
      for (const waiter of waiters) if (waiter.pollAt <= now) due.push(waiter);
    }
    if (due.length === 0) return;
    for (const waiter of due) {
      const { userId, threadId, cursor } = waiter;
      waiter.pollAt = cursor && !this.isOwn(userId, threadId, cursor.lease) ? now : now + IDLE_MS;
    }
    const cursors = due.map(({ userId, threadId, cursor }) => {
      return { userId, threadId, lease: cursor?.lease, position: cursor?.position ?? 0 };
    });
    this.#isPolling = true;
    const all = await this.database
      .call((store) => store.poll(cursors, POLL_LIMIT))
      .catch(() => {});
    this.#isPolling = false;
    due.forEach((waiter, index) => {
      if (all) this.#consider(waiter, all[index] ?? { revision: 0, isLapsed: false, output: [] });
      else waiter.pollAt = Date.now() + IDLE_MS;
    });
  }

  #consider(waiter: Waiter, news: ThreadNews): void {
    const isOwn = this.isOwn(waiter.userId, waiter.threadId, news.lease);
    const isLapsed = news.isLapsed && !isOwn && Date.now() - this.database.failedAt > GRACE_MS;
    const hasChanged = news.revision > waiter.revision || news.lease !== waiter.cursor?.lease;
    if (isLapsed || hasChanged || news.output.length > 0)
      this.#answer(waiter, { ...news, isLapsed });
  }

  #answer(waiter: Waiter, news: News | undefined): void {
    const key = threadKey(waiter.userId, waiter.threadId);
    const waiters = this.#waiters.get(key);
    if (!waiters?.delete(waiter)) return;
    if (waiters.size === 0) this.#waiters.delete(key);
    waiter.resolve(news);
  }
}

function leaseKey(userId: string, threadId: string, lease = ""): string {
  return `${threadKey(userId, threadId)}\n${lease}`;
}
