// Does what no request is there to do: takes over lapsed runs, sends what is queued or due, and
// deletes what has been kept for long enough.

import { callSafely, MillraceError, toFailure } from "../../shim/error.js";
import { dataOf, Jobs } from "../jobs.js";
import { errorListener, type Settings } from "../options.js";
import type { ThreadKey } from "../store/types.js";
import type { Occasion } from "./agents.js";
import { threadKey } from "./cache.js";
import { type Database, Unavailable } from "./database.js";
import { isAnyRunDue } from "./format.js";
import type { Operations } from "./operations.js";
import { StoredAccount, type TaskRunKey } from "./task-accounts.js";

const BATCH = 32;
/** How many threads are worked on at once, which leaves requests most of a pool. */
const AT_ONCE = 4;
const EXPIRY_BATCH = 200;
/** A new process often replaces one that has died. */
const FIRST_SWEEP_MS = 1_000;
/** How long other processes leave a claimed thread alone. */
const MAX_REST_MS = 2_000;
/** Reminders this close together share a sweep. */
const GRAIN_MS = 250;

export class Sweeper {
  /** When the next sweep is expected. No timer is cleared, as it may be another request's. */
  #timer: { at: number } | undefined;
  /** When reminders that this process has written are due. */
  readonly #wanted = new Set<number>();
  #isClosed = false;

  constructor(
    private readonly settings: Settings,
    private readonly database: Database,
    private readonly operations: Operations,
  ) {
    try {
      this.#setTimer(Math.min(FIRST_SWEEP_MS, settings.leaseMs));
    } catch {
      // Cloudflare Workers allow no timer outside a request. The first request sets it.
    }
  }

  /** Makes sure of a regular sweep and, with `delayMs`, of one at that time too. */
  sweepIn(delayMs?: number): void {
    if (delayMs !== undefined && delayMs < this.settings.leaseMs) {
      this.#wanted.add(Math.ceil((Date.now() + delayMs) / GRAIN_MS) * GRAIN_MS);
    }
    let soonestMs = this.#interval();
    for (const at of this.#wanted) soonestMs = Math.min(soonestMs, at - Date.now());
    this.#setTimer(Math.max(0, soonestMs));
  }

  /** Sets the timer, unless a living one will fire by then. It keeps no process alive. */
  #setTimer(delayMs: number): void {
    const now = Date.now();
    const expectedAt = this.#timer?.at ?? Infinity;
    const isLost = expectedAt < now - this.settings.leaseMs;
    if (this.#isClosed || (!isLost && expectedAt <= now + delayMs)) return;
    const timer = { at: now + (isLost ? 0 : delayMs) };
    const handle: unknown = setTimeout(() => void this.#onTimer(timer), timer.at - now);
    (handle as { unref?(): void }).unref?.();
    this.#timer = timer;
  }

  close(): void {
    this.#isClosed = true;
  }

  /** Resolves once the runs that it found have begun. It rejects only if the store is down. */
  async sweep(occasion: Occasion): Promise<void> {
    const { database, settings } = this;
    const hasTime = (): boolean => !this.operations.runs.isLate(occasion);
    const restMs = Math.min(settings.leaseMs / 2, MAX_REST_MS);
    const seen = new Set<string>();
    while (hasTime()) {
      const claimed = await database.call((store) => store.claimThreads(BATCH, restMs));
      const keys = claimed.filter(({ userId, threadId }) => !seen.has(threadKey(userId, threadId)));
      if (keys.length === 0) break;
      for (const { userId, threadId } of keys) seen.add(threadKey(userId, threadId));
      const now = await database.now(0);
      const work = async (): Promise<void> => {
        for (let key; (key = keys.shift());) await this.#attend(occasion, key, now);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
      if (claimed.length < BATCH) break;
    }
    if (hasTime()) {
      await new Jobs(database, settings, 0).sweep((job) =>
        new StoredAccount(dataOf<TaskRunKey>(job).value, settings, database).close(),
      );
    }
    const { retainMs } = settings;
    while (retainMs !== undefined && hasTime()) {
      if ((await database.call((store) => store.expire(retainMs, EXPIRY_BATCH))) < EXPIRY_BATCH)
        break;
    }
  }

  async #onTimer(timer: { at: number }): Promise<void> {
    if (this.#timer !== timer || this.#isClosed) return;
    this.#timer = undefined;
    for (const at of this.#wanted) if (at <= Date.now()) this.#wanted.delete(at);
    this.sweepIn();
    // The store's failure has been reported, and the next sweep tries again.
    await this.sweep({ startedAt: Date.now(), isUnrequested: true }).catch(() => {});
  }

  async #attend(occasion: Occasion, { userId, threadId }: ThreadKey, now: number): Promise<void> {
    const { database, operations } = this;
    try {
      const thread = await database.read(userId, threadId);
      if (!thread.exists) return;
      operations.tasks.attend(occasion, thread);
      if (thread.data.reminders?.some(({ at }) => at <= now)) {
        await operations.submit(occasion, thread, { operation: { op: "remind", now } });
      } else if (!thread.lease && !thread.isRunDue && !thread.data.tasks && !thread.data.retry) {
        // It was stored by a release that did not say what it waits for.
        await database.update(thread, (change) => {
          change.fill(change.state, []);
          return thread.exists || undefined;
        });
      }
      const isDead = thread.isLapsed && !database.isRecovering;
      if (isDead || isAnyRunDue(thread.data, now))
        await operations.runs.revive(occasion, userId, threadId);
    } catch (error) {
      // One thread that cannot be read must not hold up the others.
      if (error instanceof Unavailable) return;
      const failure = new MillraceError(toFailure(error, "storage"));
      callSafely(errorListener(this.settings, { userId, threadId }), failure);
    }
  }

  /** Processes that began together soon take turns. */
  #interval(): number {
    return this.settings.leaseMs * (0.5 + Math.random() / 4);
  }
}
