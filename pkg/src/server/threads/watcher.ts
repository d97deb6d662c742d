// Tells a process's readers what is new. Output of its own runs comes straight from them, once it
// is stored. The rest is polled, for all readers in one call.

import type { Cursor } from "../../conversation/thread/protocol.js";
import type { ThreadNews } from "../store/types.js";
import { FEW_STREAMS, MAX_BATCH_MS } from "../traffic.js";
import { threadKey } from "./cache.js";
import type { Database } from "./database.js";
import type { LoadedThread } from "./thread.js";
import { type Member, Ticker, untilNext } from "./ticker.js";

/** The most chunks that one reader gets from one poll. */
export const POLL_LIMIT = 64;
const LIVE_MS = 50;
const IDLE_MS = 500;
/** How long after its moment a busy process's batch is likely to be stored. */
const WRITE_MS = 20;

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
  /** It follows a run of another process. */
  isRemote: boolean;
  member: Member;
  resolve(news: News | undefined): void;
}

export class Watcher {
  /** By user and thread. */
  readonly #waiters = new Map<string, Set<Waiter>>();
  /** By user, thread and lease, this process's runs: the position of their next chunk, and their latest ones. */
  readonly #own = new Map<string, News & { thread: LoadedThread; next: number; member: Member }>();
  /** Each reader is a member for as long as it reads. */
  readonly ticker: Ticker = new Ticker({
    watchMs: IDLE_MS,
    intervalMs: () => (this.#isBusy ? untilNext(WRITE_MS, this.database.lastKnownNow) : LIVE_MS),
    tick: () => this.#poll(),
  });
  /** Many readers follow runs of other processes, so they are polled when a batch is expected. */
  #isBusy = false;

  constructor(private readonly database: Database) {}

  /** `news` resolves when there is any, or to `undefined` once `cancel` is called. */
  next(
    position: Position,
    isUrgent: boolean,
    member: Member,
  ): { news: Promise<News | undefined>; cancel(): void } {
    const { userId, threadId, cursor } = position;
    member.watchedAt = Date.now();
    const own = cursor && this.#own.get(leaseKey(userId, threadId, cursor.lease));
    if (own?.output.length && cursor?.position === own.next - own.output.length) {
      return { news: Promise.resolve(own), cancel() {} };
    }
    const isLevel = own && own.next === cursor.position && own.thread.revision <= position.revision;
    const isRemote = !!cursor && !own;
    let waitMs = isLevel || (!cursor && !isUrgent) ? IDLE_MS : 0;
    if (isRemote && !isUrgent && this.#isBusy) waitMs = this.#untilNextBatch();
    const pollAt = Date.now() + waitMs;
    let resolve!: Waiter["resolve"];
    const news = new Promise<News | undefined>((settle) => (resolve = settle));
    const { revision } = position;
    const waiter = { userId, threadId, revision, cursor, member, isRemote, pollAt, resolve };
    const key = threadKey(userId, threadId);
    this.#waiters.set(key, (this.#waiters.get(key) ?? new Set()).add(waiter));
    if (waitMs === 0 && (isUrgent || own)) this.ticker.tick(member);
    return { news, cancel: () => this.#answer(waiter, undefined) };
  }

  /** A run of this process has stored `output`, and its next chunk will have the position `next`. */
  publish(
    thread: LoadedThread,
    lease: string,
    next: number,
    output: string[],
    member: Member,
  ): void {
    const { revision } = thread;
    // The thread's lease as it is now: a later write may release it before its output is published.
    const news = { revision, lease: thread.lease, isLapsed: false, output, thread, next, member };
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
    const member = polled.at(-1)?.member;
    void member?.scope.run(() => this.ticker.tick(member));
  }

  /** Whether this process runs the lease, in a request that still lives. */
  isOwn(userId: string, threadId: string, lease: string | undefined): boolean {
    return this.#own.get(leaseKey(userId, threadId, lease))?.member.isSilent === false;
  }

  async #poll(): Promise<void> {
    const now = Date.now();
    const due: Waiter[] = [];
    let remotes = 0;
    for (const waiters of this.#waiters.values()) {
      for (const waiter of waiters) {
        if (waiter.isRemote) remotes++;
        // A reader that is still there asks again.
        if (waiter.member.isSilent) this.#answer(waiter, undefined);
        else if (waiter.pollAt <= now) due.push(waiter);
      }
    }
    this.#isBusy = remotes > FEW_STREAMS;
    if (due.length === 0) return;
    const untilBatch = this.#isBusy ? this.#untilNextBatch() : 0;
    // A batch that is late is asked for again at once, and then less often, as the run may be silent.
    const liveMs = untilBatch > MAX_BATCH_MS / 2 ? 0 : Math.min(untilBatch, LIVE_MS - WRITE_MS);
    for (const waiter of due) {
      const { userId, threadId, cursor } = waiter;
      const isLive = cursor && !this.isOwn(userId, threadId, cursor.lease);
      waiter.pollAt = now + (isLive ? liveMs : IDLE_MS);
    }
    const cursors = due.map(({ userId, threadId, cursor }) => {
      return { userId, threadId, lease: cursor?.lease, position: cursor?.position ?? 0 };
    });
    const all = await this.database
      .call((store) => store.poll(cursors, POLL_LIMIT))
      .catch(() => {});
    due.forEach((waiter, index) => {
      if (all) this.#consider(waiter, all[index] ?? { revision: 0, isLapsed: false, output: [] });
      else waiter.pollAt = Date.now() + IDLE_MS;
    });
  }

  /** It ends between two ticks, so that the second is sure to find the reader due. */
  #untilNextBatch(): number {
    return untilNext(MAX_BATCH_MS, this.database.lastKnownNow - WRITE_MS / 2);
  }

  #consider(waiter: Waiter, news: ThreadNews): void {
    const isOwn = this.isOwn(waiter.userId, waiter.threadId, news.lease);
    const isLapsed = news.isLapsed && !isOwn && !this.database.isRecovering;
    const isErased = news.revision === 0 && waiter.revision > 0;
    const hasChanged =
      isErased || news.revision > waiter.revision || news.lease !== waiter.cursor?.lease;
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
