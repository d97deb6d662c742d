// What a chat asks of its other tabs. The code that answers loads only with a storage that has some.

import type { Elsewhere } from "../chat/keeper.js";
import type { Runner } from "../chat/runner.js";
import type { Catalog } from "./catalog.js";
import type { ThreadRecord } from "./types.js";

export interface Following extends Elsewhere {
  end(): void;
}

/** A thread that is open in this tab. */
export interface Follower {
  readonly id: string;
  readonly host: { runner: Runner };
  readonly isShown: boolean;
  elsewhere: Following | undefined;
  /** Reads the thread again, and resolves to whether that worked. */
  sync(isOver: boolean): Promise<boolean>;
  /** Its writer, which was taken for dead, has answered. */
  revive(): void;
}

export interface Peers {
  readonly hasLocks?: boolean;
  /** The thread whose run other tabs may stop. */
  shown?: Follower;
  onSaved?: (thread: ThreadRecord) => void;
  saved?(thread: ThreadRecord): void;
  /** Stops the run that holds the lock, and then takes it. */
  seize?(threadId: string, signal: AbortSignal): ReturnType<Peers["lock"]>;
  /** In a chat with no thread, finds or stores a blank one, so that its tabs all show the same. */
  shareBlank?(catalog: Catalog, id: string): Promise<ThreadRecord | undefined>;
  /** Resolves to the lock's release, or to `undefined` if it is taken or the wait was aborted. */
  lock(threadId: string, options: LockOptions): Promise<(() => unknown) | undefined>;
  /** Whether another tab is running the thread. */
  isRunning?(threadId: string): Promise<boolean>;
  /** Shows the thread as busy until that run ends. */
  follow?(thread: Follower): void;
  close?(): void;
}

export const noPeers = (): Peers => ({ lock: async () => () => {} });
