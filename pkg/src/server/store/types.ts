/**
 * Where a handler keeps threads, leases and live output. Each method is one atomic step, and holds
 * no lock once it has returned. `data` is text that comes back exactly as it was written.
 * `checkStore` tests these rules.
 */
export interface ThreadStore {
  /**
   * The user's threads that are not deleted, by `updatedAt` and then `id`, both descending. With
   * `prefixes`, only those that have for each a word that begins with it, and those whose last
   * write had no `words`.
   */
  list(
    userId: string,
    limit: number,
    before?: ListPosition,
    prefixes?: string[],
  ): Promise<ThreadRow[]>;
  /** For each user, a text that changes whenever `list(userId, limit)` does. */
  fingerprints(userIds: string[], limit: number): Promise<string[]>;
  /**
   * Every user's threads that have `approvers`, or that have this one among them, by `updatedAt`,
   * `userId` and `id`, all ascending.
   */
  listWaiting(
    approver: string | undefined,
    limit: number,
    after?: WaitingPosition,
  ): Promise<OwnedRow[]>;
  /**
   * A thread and, from the same moment, its items whose `revision` is above `since`. With
   * `itemIds`, only those of them that it names.
   */
  read(
    userId: string,
    threadId: string,
    since: number,
    itemIds?: string[],
  ): Promise<ThreadContents | undefined>;
  /**
   * Writes all or nothing, and only if the stored `revision` is one below the new one (0 if there
   * is no such thread). Resolves to whether it was. A deleted thread loses its items, words
   * and output.
   */
  write(userId: string, write: ThreadWrite): Promise<boolean>;
  /**
   * For each entry whose `lease` is still its thread's: adds the chunks, and lets the lease run for
   * about `leaseMs` from now. Resolves to each thread's `revision`, or `undefined` where the lease is lost.
   */
  append(entries: OutputEntry[], leaseMs: number): Promise<(number | undefined)[]>;
  /** For each cursor, its thread and the output that follows, both from the same moment. */
  poll(cursors: OutputCursor[], limit: number): Promise<(ThreadNews | undefined)[]>;
  /** How many of the user's threads have a lease that has not lapsed. */
  countLeases(userId: string): Promise<number>;
  /**
   * Threads whose lease has lapsed or whose `dueAt` has come, and that are not resting. Each then
   * rests for `restMs`, or until its next write, so that processes share the work.
   */
  claimThreads(limit: number, restMs: number): Promise<ThreadKey[]>;
  /**
   * Removes, without a trace, threads whose `updatedAt` is `idleMs` ago or more, and that have no
   * `lease` and no `dueAt`. Resolves to how many, which is at most `limit`.
   */
  expire(idleMs: number, limit: number): Promise<number>;
  /** Removes all that is kept for the user, deleted threads and jobs included. */
  erase(userId: string): Promise<void>;
  /** Keeps a job, with version 0, that is due in `delayMs`. Does nothing if its id is taken. */
  addJob(job: Omit<Job, "version">, delayMs: number): Promise<void>;
  /**
   * Changes the job and raises its version, or with `null` removes it, but only if it has this
   * `version`. Resolves to whether it had.
   */
  updateJob(id: string, version: number, change: JobChange | null): Promise<boolean>;
  /**
   * Takes the jobs of these kinds that have been due for longest. Each gets the next version, and
   * is due again in `delayMs`.
   */
  claimJobs(kinds: string[], limit: number, delayMs: number): Promise<Job[]>;
  /** The jobs whose id begins with this, due or not, in any order. */
  readJobs(idPrefix: string): Promise<Job[]>;
  /** The store's clock, in whole milliseconds since 1970. Every process orders threads by it. */
  now(): Promise<number>;
  /**
   * Adds one to a counter, and resolves to its new value. One that is absent or whose time is up
   * starts again at 1, and lasts `lifetimeMs` from then.
   */
  increment?(key: string, lifetimeMs: number): Promise<number>;
}

export interface ThreadRow {
  id: string;
  /** Goes up by one with every write. */
  revision: number;
  /** In milliseconds since 1970. */
  updatedAt: number;
  deleted: boolean;
  /** A random id, set while a process runs the thread. A crash leaves it behind. */
  lease?: string;
  data: string;
}

export type ListPosition = Pick<ThreadRow, "updatedAt" | "id">;

export interface OwnedRow extends ThreadRow {
  userId: string;
}

export type WaitingPosition = Pick<OwnedRow, "updatedAt" | "userId" | "id">;

export interface ThreadKey {
  userId: string;
  threadId: string;
}

/** Work that must be done even if its process dies. It belongs to no thread, and outlives any. */
export interface Job {
  id: string;
  kind: string;
  userId: string;
  version: number;
  data: string;
}

export interface JobChange {
  /** Without it, the data stays. */
  data?: string;
  /** From now until the job is due. */
  delayMs: number;
}

export interface ThreadContents {
  thread: ThreadRow;
  /** The thread has a lease whose time is up, by the store's own clock. */
  isLapsed: boolean;
  /** `revision` is the thread's, when the item was last written. */
  items: (ItemRow & { revision: number })[];
}

export interface ItemRow {
  id: string;
  /** `null` for an item that was removed. It is still read, so that readers learn of that. */
  data: string | null;
}

export interface ThreadWrite {
  thread: ThreadRow;
  /** Put by `id`, each of which comes once. */
  items: ItemRow[];
  chunks: OutputChunk[];
  /** Lets the lease run for this long from now. Without it, the lease's time stays as it is. */
  leaseMs?: number;
  /**
   * The write is refused if this many of the user's other threads have a lease that has not
   * lapsed. That holds for writes at the same moment too.
   */
  maxLeases?: number;
  /** When the thread next needs a process, by the store's clock. Without it, it needs none. */
  dueAt?: number;
  /** `claimThreads` passes over the thread for this long. */
  restMs?: number;
  /** For whom calls wait. Without it, none do. */
  approvers?: string[];
  /** Put by `id`, each of which comes once. Those of other ids stay. */
  words?: WordList[];
}

/** What a search finds in one text of a thread. */
export interface WordList {
  id: string;
  /** Each comes once, and has only letters, marks and digits. */
  words: string[];
}

/**
 * Some events of a run. A second chunk with the same lease and position is ignored. A store may drop
 * all the chunks of a lease that is no longer its thread's, a minute after the last was added.
 */
export interface OutputChunk {
  lease: string;
  /** Counting from 0, with no gaps. */
  position: number;
  data: string;
}

export interface OutputEntry extends ThreadKey {
  lease: string;
  chunks: OutputChunk[];
}

export interface OutputCursor extends ThreadKey {
  /** Whose output to read, if any. It need not be the thread's lease any more. */
  lease?: string;
  position: number;
}

export interface ThreadNews {
  revision: number;
  lease?: string;
  isLapsed: boolean;
  /** The `data` of the chunks from the cursor's position on, in order, and at most `limit`. */
  output: string[];
}

const METHODS: (keyof ThreadStore)[] = [
  "list",
  "fingerprints",
  "listWaiting",
  "read",
  "write",
  "append",
  "poll",
  "countLeases",
  "claimThreads",
  "expire",
  "erase",
  "addJob",
  "updateJob",
  "claimJobs",
  "readJobs",
  "now",
];

export function missingMethods(store: Partial<ThreadStore> | null): string[] {
  return METHODS.filter((name) => typeof store?.[name] !== "function");
}
