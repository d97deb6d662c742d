import { fatal, messageOf, type MillraceError } from "../../shim/error.js";
import { Refusal } from "../refusal.js";
import type { ThreadStore } from "../store/types.js";
import { ThreadCache } from "./cache.js";
import { ThreadChange } from "./change.js";
import { messageKey, partKey, readData } from "./format.js";
import { LoadedThread } from "./thread.js";

/** As `since`: read the thread's record, and none of its items. */
export const RECORD_ONLY: number = 2 ** 31 - 1;
/** A store that takes longer than this counts as down. */
const TIMEOUT_MS = 10_000;
const GRACE_MS = 1_500;
const MAX_CONFLICTS = 50;
/** How often the store's clock is asked for. */
const CLOCK_MS = 60_000;

/** The store cannot be reached. Whether the call took effect is unknown. */
export class Unavailable extends Refusal {
  constructor(message = "The conversation store is not available. Try again shortly.") {
    super(503, "server_error", message, { "retry-after": "1" });
  }
}

/** The write would have begun more runs than its user may have. */
export class TooManyRuns extends Refusal {
  constructor(maxRuns: number) {
    super(429, "limit", `The user is at the limit of ${maxRuns} replies at once.`, {
      "retry-after": "1",
    });
  }
}

/** Reads and writes threads through a store, and notices when it is down. */
export class Database {
  /** Whether the latest call failed. */
  isDown = false;
  /** When a call first succeeded after a failure. */
  #recoveredAt = -Infinity;
  readonly #cache = new ThreadCache();
  /** The store's time, and the process's monotonic time when that was read. */
  #clock: { time: number; readAt: number } | undefined;

  constructor(
    private readonly store: ThreadStore,
    private readonly listeners: {
      /** Told once for each outage, whose cause a page must not see. Without it, calls throw the cause. */
      onError?(error: MillraceError): void;
      onWrite?(thread: LoadedThread): void;
    } = {},
  ) {}

  async call<Value>(use: (store: ThreadStore) => Promise<Value>): Promise<Value> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      const value = await new Promise<Value>((resolve, reject) => {
        timer = setTimeout(() => reject(new Error(`No answer in ${TIMEOUT_MS} ms.`)), TIMEOUT_MS);
        use(this.store).then(resolve, reject);
      });
      if (this.isDown) this.#recoveredAt = Date.now();
      this.isDown = false;
      return value;
    } catch (cause) {
      const error = fatal("storage", `The store failed: ${messageOf(cause)}`);
      if (!this.listeners.onError) throw error;
      if (!this.isDown) this.listeners.onError(error);
      this.isDown = true;
      throw new Unavailable();
    } finally {
      clearTimeout(timer);
    }
  }

  /** A thread that does not exist comes back with revision 0. */
  async read(userId: string, threadId: string, since = 0): Promise<LoadedThread> {
    let thread = since === 0 ? this.#cache.get(userId, threadId) : undefined;
    if (thread) await this.refresh(thread);
    if (!thread?.exists) {
      thread = new LoadedThread(userId, threadId, since);
      await this.refresh(thread);
    }
    return thread;
  }

  async refresh(thread: LoadedThread): Promise<void> {
    const { userId, id, revision, data: known } = thread;
    const contents = await this.call((store) => store.read(userId, id, revision || thread.since));
    const data = contents && readData(contents.thread.data);
    const isOther = known.instance && data?.instance && known.instance !== data.instance;
    if (contents && data && !isOther) await thread.merge(contents, data);
    else if (revision > 0) thread.markErased();
    this.#cache.put(thread);
  }

  /** Adds a message, with all its parts, to a copy that is not whole. */
  async load(thread: LoadedThread, messageId: string): Promise<void> {
    thread.loadedIds.add(messageId);
    const readMissing = async (keys: string[]): Promise<void> => {
      const missing = keys.filter((key) => !thread.items.has(key));
      if (missing.length === 0) return;
      const contents = await this.call((store) => store.read(thread.userId, thread.id, 0, missing));
      await thread.add(contents?.items ?? []);
      if (contents?.thread.revision !== thread.revision) await this.refresh(thread);
    };
    await readMissing([messageKey(messageId)]);
    const parts = thread.node(messageId)?.message.parts ?? [];
    await readMissing(parts.flatMap((part, index) => (part ? [] : partKey(messageId, index))));
  }

  /** By the store's clock, since those of two processes differ. */
  async now(maxAgeMs: number = CLOCK_MS): Promise<number> {
    if (!this.#clock || performance.now() - this.#clock.readAt >= maxAgeMs) {
      this.#clock = { time: await this.call((store) => store.now()), readAt: performance.now() };
    }
    return this.lastKnownNow;
  }

  get lastKnownNow(): number {
    if (!this.#clock) return Date.now();
    const { time, readAt } = this.#clock;
    return Math.round(time + performance.now() - readAt);
  }

  async change(thread: LoadedThread): Promise<ThreadChange> {
    return new ThreadChange(thread, await this.now());
  }

  /** Just after an outage every lease and open job has lapsed, and its holder has yet to renew it. */
  get isRecovering(): boolean {
    return this.isDown || Date.now() - this.#recoveredAt <= GRACE_MS;
  }

  /** Resolves to `false` if another write came first. */
  async write(change: ThreadChange): Promise<boolean> {
    const write = change.toWrite();
    if (!(await this.call((store) => store.write(change.thread.userId, write)))) return false;
    change.confirm(write);
    this.#cache.put(change.thread);
    this.listeners.onWrite?.(change.thread);
    return true;
  }

  /**
   * Writes what `edit` stages, and asks it again whenever another write comes first. It returns
   * `undefined` to write nothing. Resolves to what it returned last.
   */
  async update<Value>(
    thread: LoadedThread,
    edit: (change: ThreadChange) => Value | undefined | Promise<Value | undefined>,
  ): Promise<Value | undefined> {
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const change = await this.change(thread);
      const value = await edit(change);
      if (value === undefined || (await this.write(change))) return value;
      const { revision } = thread;
      await this.refresh(thread);
      const isOnlyWriter = thread.revision === revision && !thread.isDeleted;
      if (isOnlyWriter && change.maxLeases !== undefined) throw new TooManyRuns(change.maxLeases);
    }
    throw new Unavailable("The thread is being changed too often. Try again shortly.");
  }
}
