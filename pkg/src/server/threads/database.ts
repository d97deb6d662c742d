import { fatal, messageOf, type MillraceError } from "../../shim/error.js";
import { Refusal } from "../refusal.js";
import type { ThreadStore } from "../store/types.js";
import { Change } from "./change.js";
import { Thread } from "./thread.js";

/** As `since`: read the thread's record, and none of its items. */
export const RECORD_ONLY: number = 2 ** 31 - 1;
/** A store that takes longer than this counts as down. */
const TIMEOUT_MS = 10_000;
const MAX_CONFLICTS = 50;

/** The store cannot be reached. Whether the call took effect is unknown. */
export class Unavailable extends Refusal {
  constructor(message = "The conversation store is not available. Try again shortly.") {
    super(503, "server_error", message, { "retry-after": "1" });
  }
}

/** Reads and writes threads through a store, and notices when it is down. */
export class Database {
  /** When a call last failed. */
  failedAt = -Infinity;
  /** Whether the latest call failed. */
  isDown = false;

  constructor(
    private readonly store: ThreadStore,
    private readonly listeners: {
      /** Told once for each outage, whose cause a page must not see. Without it, calls throw the cause. */
      onError?(error: MillraceError): void;
      onWrite?(thread: Thread): void;
    } = {},
  ) {}

  async call<Value>(use: (store: ThreadStore) => Promise<Value>): Promise<Value> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      const value = await new Promise<Value>((resolve, reject) => {
        timer = setTimeout(() => reject(new Error(`No answer in ${TIMEOUT_MS} ms.`)), TIMEOUT_MS);
        use(this.store).then(resolve, reject);
      });
      this.isDown = false;
      return value;
    } catch (cause) {
      const error = fatal("storage", `The store failed: ${messageOf(cause)}`);
      if (!this.listeners.onError) throw error;
      if (!this.isDown) this.listeners.onError(error);
      [this.isDown, this.failedAt] = [true, Date.now()];
      throw new Unavailable();
    } finally {
      clearTimeout(timer);
    }
  }

  /** A thread that does not exist comes back with revision 0. */
  async read(userId: string, threadId: string, since = 0): Promise<Thread> {
    const thread = new Thread(userId, threadId);
    await this.refresh(thread, since);
    return thread;
  }

  async refresh(thread: Thread, since: number = thread.revision): Promise<void> {
    const contents = await this.call((store) => store.read(thread.userId, thread.id, since));
    if (contents) await thread.merge(contents);
    // Its rows were deleted by hand.
    else if (thread.revision > 0) [thread.isDeleted, thread.lease] = [true, undefined];
  }

  /** Resolves to `false` if another write came first. */
  async write(change: Change): Promise<boolean> {
    const write = change.toWrite();
    if (!(await this.call((store) => store.write(change.thread.userId, write)))) return false;
    change.confirm(write);
    this.listeners.onWrite?.(change.thread);
    return true;
  }

  /**
   * Writes what `edit` stages, and asks it again whenever another write comes first. It returns
   * `undefined` to write nothing. Resolves to what it returned last.
   */
  async update<Value>(
    thread: Thread,
    edit: (change: Change) => Value | undefined | Promise<Value | undefined>,
  ): Promise<Value | undefined> {
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const change = new Change(thread);
      const value = await edit(change);
      if (value === undefined || (await this.write(change))) return value;
      await this.refresh(thread);
    }
    throw new Unavailable("The thread is being changed too often. Try again shortly.");
  }
}
