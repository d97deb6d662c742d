// The private interface between a chat and whatever keeps its threads: memory, a `ChatStorage` or
// a backend. A store is given data and reports data. It never holds the chat's machine.

import type { Message, ViewNotes } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import type { DriverHost } from "../../shim/run/host.js";
import type { Draft } from "../../shim/run/input.js";
import type { ModelSettings } from "../../shim/run/options.js";
import type { Port, Selection } from "../../shim/run/port.js";
import type { TurnRequest } from "../../shim/run/turn.js";
import type { Reply } from "../../shim/run/types.js";
import type { Tree } from "./tree.js";

export type { Selection };

export interface ChatPort extends Port {
  /** For a backend that keeps the threads. Called at a chat's first subscriber or action. */
  openThreads?(host: ThreadHost): ThreadStore;
}

export interface ThreadContent {
  tree: Tree;
  /** Every message that has yet to be sent, oldest first. */
  queue: readonly Message[];
  selection: Selection;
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

/** The open thread, with what others wrote merged in. */
export interface ThreadNews extends ThreadContent {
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
  /** The thread as it will be when the run starts, so that one write can store it and lease it. */
  proposal(): ThreadSnapshot;
  /** Starts the run. */
  grant(): void;
}

/** What a chat offers to its store. */
export interface ThreadHost extends DriverHost {
  snapshot(): ThreadSnapshot;
  report(news: ThreadNews): void;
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
export interface ThreadStore extends Partial<ThreadActions> {
  /** Resolves once the first thread is open. Actions wait for it. */
  ready?: Promise<void>;
  /** Ends in `grant`, in news of another tab's run, or with the signal. */
  acquire?(request: LeaseRequest): Promise<unknown>;
  /** The run has ended. `isDetached` says that a backend goes on with it. */
  release?(isDetached: boolean): void;
  /** The snapshot may have changed. A change that is not urgent is a delta. */
  changed?(isUrgent: boolean): void;
  /** Resolves to whether the snapshot is now stored. */
  save?(): Promise<boolean>;
  /** Ends what goes on elsewhere: another tab's run, or a backend's wait for an answer. */
  stop?(): Promise<void> | void;
  /** Puts a message in a backend's own queue, in place of the chat's. `false` hands it back. */
  followUp?(draft: Draft, options?: Pick<TurnRequest, "headers" | "body">): Promise<boolean | void>;
  /** For a message in a backend's own queue. `undefined` for one that only the chat has. */
  changeQueued?(change: "unqueue" | "sendQueued", id: string): Promise<void> | undefined;
  /** The chat shows another branch, or will once its run has stopped. */
  branchSwitched?(): void;
  /** For a backend that holds the messages: has it keep what a tool's view has saved. */
  keepView?(view: { messageId: string; toolCallId: string; notes: ViewNotes }): Promise<void>;
  loadMoreThreads?(): Promise<void>;
  /** Whether the user or a model has given the thread its title. */
  isNamed?(id: string): boolean;
  /** Gives the thread a model's title, unless it has been named or deleted meanwhile. */
  suggestTitle?(id: string, title: string): Promise<void>;
  setMode?(mode: string): Promise<void>;
  setModel?(model: string | ModelSettings): Promise<void>;
  close(): void;
}

/** A backend knows a chat's first thread by the chat's own id, if it was given one. */
export function firstThreadId(chatId: string): string {
  return chatId && chatId !== "default" ? chatId : randomId();
}
