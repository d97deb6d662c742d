// What a page with `threads: "server"` and its handler say to each other. A command is posted as
// `{millrace: command, ...body}`.

import type { RunStatus, Step, Usage } from "../../../generated/types.js";
import type { Message, MessagePart, Rating } from "../../shim/message.js";
import type { Choices, Offer } from "../../shim/run/offer.js";
import type { Thread } from "../../shim/run/state.js";
import type { Task } from "../../shim/run/task.js";
import type { Reply } from "../../shim/run/types.js";
import type { RunState, ThreadRequest, ThreadState } from "./state.js";

/** How many threads a page of the list holds. */
export const PAGE_SIZE = 50;

/** Begins the key of a user who is only a browser, and so cannot sign out. */
export const VISITOR_KEY = "visitor.";

/** The next chunk of output that the page needs. */
export interface Cursor {
  lease: string;
  position: number;
}

/** Stands in a posted message for a file that the thread already has. */
export interface FileReference {
  type: "file";
  sameAs: [messageId: string, index: number];
}

export interface StreamOptions {
  /** The revision of the thread that the page has. */
  since?: number;
  /** Ends the stream after a moment, for a page that has no connection to spare. */
  brief?: boolean;
  /** Adds a `list` record whenever the list of threads changes. */
  list?: boolean;
}

/** What a page asks of a task. A repeat changes nothing. */
export type TaskRequest = { op: "answerTask"; reply: Reply } | { op: "cancelTask"; taskId: string };

/** `send` and `resume` are answered with a stream, and the others with a `CommandResult`. */
export type PostedOperation = Exclude<ThreadRequest, { op: "note" | "setMessages" }> &
  Omit<Choices, "goal"> & { goal?: Choices["goal"] | null } & StreamOptions & {
    threadId: string;
    /** The operation's id, which also names its run. In a `stop`, it names the run to stop. */
    requestId?: string;
    /** An id for the reply. */
    replyId?: string;
    /** Asks for a `CommandResult` in any case, as the page has a stream open. */
    stream?: false;
  };

export interface Watch extends StreamOptions {
  op: "watch";
  threadId: string;
  cursor?: Cursor;
  /** Stays open on an idle thread. Otherwise the stream ends when no run is left. */
  wait?: boolean;
}

/** A command that names a `user` is refused if another is signed in by then. */
export type ThreadCommand = { user?: string } & (
  | PostedOperation
  | (TaskRequest & { threadId: string; since?: number })
  | Watch
  /** That thread or, with `orLatest` or if it was deleted, the latest. */
  | { op: "open"; threadId?: string; orLatest?: boolean }
  | { op: "read"; threadId: string }
  | { op: "list"; before?: string; search?: string }
);

/** What a page that holds its own history may ask, with or without a store. */
export type StatelessCommand =
  /** Whether the model reads such a file. A handler with a store answers this too. */
  | { op: "checkFile"; mediaType: string; isLink: boolean; model?: string; mode?: string }
  | { op: "user" }
  | { op: "title"; threadId?: string; messages: Message[] }
  | { op: "rate"; threadId?: string; messageId: string; rating: Rating | null; message: Message };

export interface ThreadPage {
  threads: Thread[];
  /** Pass it as `before` for the next page. Absent on the last. */
  next?: string;
}

export interface CommandResult extends Partial<ThreadPage> {
  /** Why the file that was asked about would be left out. */
  leftOut?: string;
  thread?: ThreadUpdate;
  /** The thread that `open` named has been deleted. */
  wasDeleted?: boolean;
  offer?: Offer;
  title?: string;
  user?: string;
}

/** A thread's state, with the messages that changed after the revision that the page named. */
export interface ThreadUpdate
  extends
    Thread,
    Pick<ThreadState, "namedBy" | "heldBy" | "failure" | "retryId" | "applied" | "isHandedOff"> {
  revision: number;
  deleted?: boolean;
  head?: string;
  mode?: string;
  model?: string;
  goal?: Choices["goal"];
  queue: QueueEntry[];
  /** The `requestId` of the live run, and the lease under which its output is written. */
  running?: string;
  lease?: string;
  stopping?: RunState["stopping"];
  ended?: EndedRun;
  nodes: NodeUpdate[];
  removed: string[];
  /** The tasks, of any branch, that have changed. `order` is each one's place among them all. */
  tasks?: { order: number; task: Task }[];
}

export interface QueueEntry {
  messageId: string;
  requestId: string;
  /** The live run should take it at its next step. */
  steer?: boolean;
  isProtected?: boolean;
}

export interface EndedRun {
  requestId: string;
  lease: string;
  status: RunStatus;
  /** Messages that were stopped before a guardrail had passed them, and that the server dropped. */
  returnedIds?: string[];
}

export interface NodeUpdate {
  /** `""` for a first message. A queued message has none. */
  parentId?: string;
  /** Sorts siblings. */
  order: number;
  /** A part is `null` where the page has it already. */
  message: Omit<Message, "parts"> & { parts: (MessagePart | null)[] };
}

/** The first chunk of a lease's output. Each later chunk is events, one to a line. */
export interface OutputHeader {
  runId: string;
  requestId: string;
  messageId: string;
  /** Of the reply. */
  parentId: string;
  /** The reply as it stands, if the events go on with it. */
  resumed?: Message;
  /** What the run had done under earlier leases. */
  earlier?: { steps: Step[]; usage: Usage; model?: string; finishedSteps?: number };
}

/** The messages that an operation adds. */
export function messagesIn(request: ThreadRequest): Message[] {
  if (request.op === "send") return request.add;
  return request.op === "queue" ? [request.message] : [];
}

/**
 * Of the first page of threads, so that a page knows when its list is out of date. It leaves out
 * the open thread, which the page follows anyway.
 */
export function listChecksum(threads: readonly Thread[], openId: string): number {
  const others = threads.slice(0, PAGE_SIZE).filter(({ id }) => id !== openId);
  return checksum(JSON.stringify(others.map((one) => [one.id, one.title, one.updatedAt])));
}

/** FNV-1a. */
export function checksum(text: string): number {
  let sum = 0x811c9dc5;
  for (const letter of text) sum = Math.imul(sum ^ (letter.codePointAt(0) as number), 0x01000193);
  return sum >>> 0;
}
