/**
 * Where a handler keeps threads, leases and live output. Each method is one atomic step, and holds
 * no lock once it has returned. `data` is text that comes back exactly as it was written.
 * `checkStore` tests these rules.
 */
export interface ThreadStore {
  /** The user's threads that are not deleted, by `updatedAt` and then `id`, both descending. */
  list(userId: string, limit: number, before?: ListPosition): Promise<ThreadRow[]>;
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
   * is no such thread). Resolves to whether it was. A deleted thread loses its items and output.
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

export interface OutputEntry {
  userId: string;
  threadId: string;
  lease: string;
  chunks: OutputChunk[];
}

export interface OutputCursor {
  userId: string;
  threadId: string;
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
