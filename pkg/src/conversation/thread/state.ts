// A thread, and the operations that are the only way to change one.

import type { RunStatus } from "../../../generated/types.js";
import type { Message, MessageNotes, Rating, ViewNotes } from "../../shim/message.js";
import type { GoalChoice, Selection } from "../../shim/run/port.js";
import type { RunFailure } from "../../shim/run/task.js";
import type { Reply } from "../../shim/run/types.js";
import { type Changed, type Tree, treeOf } from "./tree.js";

/** Immutable: `apply` returns a new one. */
export interface ThreadState {
  tree: Tree;
  /** The messages that wait for their turn, oldest first. */
  queue: readonly Queued[];
  /** What ended the run that the queue waited for. Nothing in a held queue is sent by itself. */
  heldBy?: "stop" | "error";
  selection: Selection;
  /** The title counts only with `namedBy`. Otherwise it follows the first visible message. */
  title?: string;
  namedBy?: "user" | "model";
  run?: RunState;
  /** Why the last run failed. */
  failure?: RunFailure;
  /** The message that a regeneration failed to answer. Its old reply is on show, and Retry means it. */
  retryId?: string;
  isDeleted?: boolean;
  /** A person has taken over: messages are kept, and begin no run. */
  isHandedOff?: boolean;
  /** The last message has its answers, and no page will ask for the run that goes on from them. */
  isResumeDue?: boolean;
  /** The messages that join the queue at a time to come, soonest first. */
  reminders?: readonly Reminder[];
  /** The ids of the latest operations. */
  applied: readonly string[];
}

export interface Queued {
  message: Message;
  /** The id of the operation that queued it, which names its run. */
  requestId?: string;
  /** The live run should take it at its next step. */
  steer?: boolean;
  /** It was stopped before an input guardrail had passed it, so no store may keep it. */
  isUnchecked?: boolean;
  /** Server code or staff wrote it, so the owner can neither hold it back nor remove it. */
  isProtected?: boolean;
}

export interface Reminder {
  message: Message;
  requestId: string;
  /** In milliseconds since 1970. */
  at: number;
}

export interface RunState {
  /** The id of the operation that began it. */
  requestId?: string;
  /** It has been told to end, by a stop or to make way for the queue. */
  stopping?: "stop" | "queue";
  /** The last visible message before the run, and the user's messages that the run added. */
  headBefore?: string;
  addedIds?: string[];
  /** The copy that keeps the text of the reply that the run writes again. */
  earlierId?: string;
}

/** What a person, or code on their behalf, asks of a thread. */
export type ThreadRequest =
  | {
      op: "send";
      /** The last message that the sender knows of, or `""`. */
      parentId: string;
      /** With no messages, the parent is answered. */
      add: Message[];
      /** Begins a new branch at the parent. Otherwise the messages follow whatever it led to. */
      branch?: boolean;
      /** Goes ahead of what is queued. */
      skipsQueue?: boolean;
    }
  | {
      op: "resume";
      /** The last message of a branch. */
      messageId: string;
      replies?: readonly Reply[];
      /** Keeps the text of the step that was cut, and has the model go on from it. */
      continue?: boolean;
      /** Starts a run whatever the message is like, as when only a backend knows what is left to do. */
      isForced?: boolean;
      /** An id for the copy of a reply whose text the run will replace. Without one, there is no copy. */
      spareId?: string;
    }
  | { op: "answer"; messageId: string; replies: readonly Reply[] }
  | { op: "queue"; message: Message; steer?: boolean }
  | { op: "unqueue"; messageId: string }
  | { op: "sendQueued"; messageId: string }
  /** With a `requestId`, only that run. */
  | { op: "stop"; requestId?: string }
  /** Shows the branch through this message. */
  | { op: "head"; messageId: string }
  /** A `goal` of `null` clears it. */
  | ({ op: "select"; goal?: GoalChoice | null } & Omit<Selection, "goal">)
  | { op: "rename"; title: string; by?: "model" }
  | { op: "rate"; messageId: string; rating: Rating | null }
  | { op: "view"; messageId: string; toolCallId: string; notes: ViewNotes }
  /** A note that is `undefined` is removed. */
  | { op: "note"; messageId: string; notes: MessageNotes }
  | { op: "setMessages"; messages: Message[] }
  | { op: "clearError" }
  | { op: "delete" };

/** What only the runner of a thread reports. Each states an outcome, so a repeat changes nothing. */
export type RunReport =
  /** The visible branch as the run has it. */
  | { op: "progress"; messages: Message[] }
  /** A message, in the queue or the tree, whose attachments have now been read. */
  | { op: "attach"; message: Message }
  | {
      op: "finish";
      /** Absent for a run that never began. */
      status?: RunStatus;
      failure?: RunFailure;
      /** The longest version of the reply that a retry took back, under an id of its own. */
      withdrawn?: Message;
      /** The run read a backend's reply from its start again, which replaces nothing. */
      isReplay?: boolean;
      isInputUnchecked?: boolean;
      /** No person asked for the run. */
      isUnasked?: boolean;
    };

/** One that may be delivered twice, as over a network, has an `id`. */
export type Operation = (ThreadRequest | RunReport) & { id?: string };

export type OperationOf<Name extends Operation["op"]> = Extract<Operation, { op: Name }>;

export interface Applied {
  /** The very thread that was given, if the operation changed nothing. */
  thread: ThreadState;
  /** The messages, in the tree or the queue, that a store must write or delete. */
  changed: Changed;
}

/** The copy of a thread that one operation fills in. */
export interface NextThread extends ThreadState {
  changed: Changed;
}

export function newThread(messages: Message[] = []): ThreadState {
  return { tree: treeOf(messages), queue: [], selection: {}, applied: [] };
}
