// The private interface between a chat and whatever keeps its threads: memory, a `ChatStorage` or
// a server. A backend is given operations and reports data. It never holds the chat's machine.

import type { Message } from "../../shim/message.js";
import type { DriverHost } from "../../shim/run/host.js";
import type { Draft } from "../../shim/run/input.js";
import type { ModelChoice } from "../../shim/run/options.js";
import type { Port } from "../../shim/run/port.js";
import type { RunRequest } from "../../shim/run/active-run.js";
import type { Task } from "../../shim/run/task.js";
import type { Reply } from "../../shim/run/types.js";
import type { TaskRequest, ThreadPage } from "./protocol.js";
import type { Operation, ThreadRequest, ThreadState } from "./state.js";
import type { Changed, Tree } from "./tree.js";

export interface ChatPort extends Port {
  /** For a backend that keeps the threads. Called at a chat's first subscriber or action. */
  openThreads?(host: ThreadHost): ThreadBackend | Promise<ThreadBackend>;
  /** For our own handler: asks who the user is. Absent where the app's `id` says so. */
  confirmUser?(): Promise<string>;
}

/** What one action adds to its requests. It is never stored, since it may hold credentials. */
export type Extras = Pick<RunRequest, "headers" | "body">;

export interface SubmitOptions {
  extras?: Extras;
  /** Of the message that the operation adds, whose files may still be being read. */
  draft?: Draft;
  /** Stops the live run first, if there is one. */
  interrupts?: boolean;
}

/** What a storage keeps of a thread. */
export interface ThreadContent extends Pick<ThreadState, "tree" | "selection" | "failure"> {
  /** Every message that has yet to be sent, oldest first. */
  queue: readonly Message[];
}

/** The open thread as it is now. */
export interface ThreadSnapshot extends ThreadContent {
  /** The last message of the branch that the thread should reopen on. */
  head: string | undefined;
  /** A run of this chat is writing the end of `tree.path`. */
  isRunning?: boolean;
  /** Answers in the last message that no run has taken up. */
  replies?: readonly Reply[];
  /** The chat has been disposed of. */
  isClosed?: boolean;
}

/** The open thread of a storage, with what other tabs wrote merged in. */
export interface Merge extends ThreadContent {
  /** Set when this is another thread than before. */
  openedId?: string;
  /** The id of a run that another tab has going. */
  otherRun?: string;
  /** Another version of the last message replaced ours, which held only `replies`. */
  hasLostReplies?: boolean;
  /** A page that is gone began a run, which its backend may still be writing. */
  hasOrphanRun?: boolean;
}

export interface LeaseRequest {
  /**
   * `append` and `resume` wait for another tab's run, and begin only on an up-to-date thread.
   * `replace` makes a sibling whatever others have written, so it stops their run.
   */
  kind: "append" | "resume" | "replace";
  /** Aborted once the chat no longer waits. `release` is called all the same. */
  signal: AbortSignal;
  /** Starts the run. */
  grant(): void;
}

/** What a chat offers to its backend. */
export interface ThreadHost extends DriverHost {
  snapshot(): ThreadSnapshot;
  /** The thread as it will be when the awaited run starts, so that one write can store and lease it. */
  proposal(): { snapshot: ThreadSnapshot; changed: Changed };
  /** From a storage. */
  report(merge: Merge): void;
  /** From a server: its thread, with the operations that it has yet to confirm applied. */
  show(thread: ThreadState, openedId?: string): void;
  /** The tasks of a thread whose loop runs in the page, of every branch. */
  tasksOf?(threadId: string, tree: Tree): Promise<Task[]>;
  /** Tells the user that a call had been answered elsewhere before their own answer came. */
  tellOvertaken(): void;
  /** Stops this chat's run, and resolves when it has ended. */
  stopRun(): Promise<unknown>;
  /** Lets go of the run, and queues all unsent input. The snapshot is final when this resolves. */
  leave(): Promise<unknown>;
  /** Makes `settled` wait for a task. */
  track<Value>(task: Promise<Value>): Promise<Value>;
  /** Makes actions wait for a task too. */
  load<Value>(task: Promise<Value>): Promise<Value>;
}

export interface ThreadActions {
  newThread(): Promise<void>;
  switchThread(id: string): Promise<void>;
  renameThread(id: string, title: string): Promise<void>;
  deleteThread(id: string): Promise<void>;
  /** That thread, or the open one, as JSON with all its branches. */
  exportThread(id?: string): Promise<string>;
  /** Opens an export, or a JSON array of AI SDK messages, as a new thread. */
  importThread(json: string | Blob): Promise<void>;
}

/** A thread action that is absent is `unsupported`. The chat does without the other members. */
export interface ThreadBackend extends Partial<ThreadActions> {
  /** Resolves once the first thread is open. Actions wait for it. */
  ready?: Promise<void>;
  /** Whose threads these are, where a server has confirmed that. */
  readonly user?: string;
  loadMoreThreads?(): Promise<void>;
  /** The threads that have every word, by a server's index. */
  search?(words: string, before?: string): Promise<Partial<ThreadPage>>;
  /** Ends what goes on elsewhere: another tab's run, or Mastra's wait for an answer. */
  stop?(): Promise<void> | void;
  close(): unknown;

  // A storage, whose threads the chat runs itself.

  /** The chat has applied an operation. This must not read the chat's state before it returns. */
  commit?(operation: Operation, changed: Changed): void;
  /** There is, or the next `snapshot` will commit, something to store. A delta is not urgent. */
  scheduleSave?(isUrgent: boolean): void;
  /** Resolves to whether all that was committed is now stored. */
  save?(): Promise<boolean>;
  /** Ends in `grant`, in a report of another tab's run, or with the signal. */
  acquire?(request: LeaseRequest): Promise<unknown>;
  /** The run has ended. `isDetached` says that a backend goes on with it. */
  release?(isDetached: boolean): void;
  /** Whether the user or a model has given the thread its title. */
  isNamed?(id: string): boolean;
  /** Gives the thread a model's title, unless it has been named or deleted meanwhile. */
  suggestTitle?(id: string, title: string): Promise<void>;

  // Our own server, which applies the operations and runs the thread.

  /** Resolves when the operation has had its effect, or has been left in the outbox for later. */
  submit?(request: ThreadRequest, options?: SubmitOptions): Promise<void>;
  /** Resolves once the server has taken it, and rejects if it has not. */
  actOnTask?(request: TaskRequest, extras?: Extras): Promise<void>;
  /** Sends again what the server did not take. `undefined` if there is no such thing. */
  retry?(): Promise<void> | undefined;

  // Mastra, which has its own queue, mode and model.

  followUp?(draft: Draft, extras?: Extras): Promise<unknown>;
  setMode?(mode: string): Promise<void>;
  setModel?(model: ModelChoice): Promise<void>;
}
