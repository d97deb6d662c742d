import type { Failure, Patch } from "../../../generated/types.js";
import type { Message } from "../../shim/message.js";

/** Where a chat keeps its threads. Records are plain JSON, and come back as they were written. */
export interface ChatStorage {
  /** From `shareTabs(name)`. Without it, tabs have only revisions to go by. */
  readonly tabs?: SharedTabs;
  /** Its threads end with the page, so their drafts are not kept in the browser either. */
  readonly isTransient?: boolean;
  /** Every thread record of the chat, those marked `deleted` too, in any order. */
  list(chatId: string): Promise<ThreadRecord[]>;
  /** A thread's record and, from the same moment, its items whose `revision` is above `since`. */
  read(chatId: string, threadId: string, since: number): Promise<StoredThread | undefined>;
  /**
   * Puts the thread's record and these items by id, all or nothing, but only if the stored thread's
   * `revision` is `expected` (0 if there is none). Resolves to whether it was.
   * A thread marked `deleted` loses all its items.
   */
  write(
    chatId: string,
    thread: ThreadRecord,
    items: ItemRecord[],
    expected: number,
  ): Promise<boolean>;
}

/** Opaque: only `shareTabs` makes one, and its members may change in any release. */
export interface SharedTabs {
  readonly name: string;
  join(chatId: string, hear: (note: Note) => void): Tabs;
}

/** What the tabs of one chat share: a lock for each thread, and a channel. */
export interface Tabs {
  readonly hasLocks: boolean;
  /** Resolves to `undefined` if the lock is taken, or the wait was aborted. */
  lock(threadId: string, options: LockOptions): Promise<Release | undefined>;
  /** Whether another tab holds the thread's lock. */
  isRunning(threadId: string): Promise<boolean>;
  /** Resolves when none does, or on the signal. */
  whenFree(threadId: string, signal: AbortSignal): Promise<void>;
  post(note: Note): void;
  close(): void;
}

export type Release = () => Promise<void>;

/** Other releases may be open in other tabs, so unknown notes are ignored. */
export type Note =
  | { type: "saved"; thread: ThreadRecord; user?: string }
  | { type: "stop" | "ping" | "alive"; threadId: string };

export interface StoredThread {
  thread: ThreadRecord;
  items: ItemRecord[];
}

export interface ThreadRecord {
  version: number;
  id: string;
  /** Goes up with every write. */
  revision: number;
  /** When a message was last added, in milliseconds since 1970. Without it, a thread is not listed. */
  updatedAt?: number;
  title?: string;
  /** The title was given, and no longer follows the first message. */
  named?: boolean;
  /** The last message of the visible branch. */
  head?: string;
  /** A random id, set while a tab runs the thread. A crash leaves it behind. */
  run?: string;
  /** Why the last run failed. */
  failure?: Failure;
  mode?: string;
  model?: string;
  /** The only host on which `model` may be used. */
  modelOrigin?: string;
  /** The objective that `setGoal` gave, and an id for it. */
  goal?: string;
  goalId?: string;
  /** All that is left of a deleted thread, so that no tab writes it again. */
  deleted?: boolean;
}

export type ItemRecord = {
  version: number;
  id: string;
  /** The thread's, when this item was last written. */
  revision: number;
  /** A random id, by which a tab knows a write of its own that it never saw confirmed. */
  writer: string;
} & Item;

export type Item =
  | ({ type: "message"; /** `""` for a first message. */ parentId: string } & StoredMessage)
  | ({ type: "queued" } & StoredMessage)
  | StoredEdit
  | { type: "file"; url: string }
  | { type: "removed" };

export interface StoredMessage {
  /** Sorts siblings, and the queue. */
  order: number;
  message: Message;
  /** The `file` items whose ids stand in `message` in place of a `url`. */
  files?: string[];
}

/** A change to a long message, which is stored in place of the whole of it. */
export interface StoredEdit {
  type: "edit";
  messageId: string;
  /** The `revision` of the message's item, or of the edit before this one. */
  after: number;
  patches: Patch[];
  files?: string[];
}
