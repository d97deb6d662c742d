// What a page with `threads: "server"` and its handler say to each other. A command is posted as
// `{millrace: command, ...body}`. Released pages and servers speak this, so it only ever gains fields.

import type { RunStatus, Step, Usage } from "../../../generated/types.js";
import type { Message, MessagePart, Rating, ViewNotes } from "../message.js";
import type { Offer } from "./offer.js";
import type { Thread } from "./state.js";
import type { Reply } from "./types.js";

/** What a page may ask of any run. */
export interface Choices {
  surface?: string;
  canReset?: boolean;
  streamModelCalls?: boolean;
  includeRaw?: boolean;
  includeRequests?: boolean;
  model?: string;
  mode?: string;
}

/** A command that may start a run. Posting it again with the same `requestId` starts nothing. */
interface Starting extends Choices {
  threadId: string;
  requestId: string;
  /** The revision of the thread that the page has. */
  since?: number;
}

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

/** These are answered with a stream of `thread` and `output` records. */
export type StreamCommand =
  | ({
      op: "send";
      /** The last message that the server is known to have, or `""`. */
      parentId: string;
      /** The user's new messages. With none, the parent is answered. */
      add: Message[];
      /** Begins a new branch at the parent. Otherwise the messages follow whatever it led to. */
      branch?: boolean;
      replyId: string;
    } & Starting)
  | ({ op: "resume"; messageId: string; replies?: readonly Reply[]; continue?: boolean } & Starting)
  | {
      op: "watch";
      threadId: string;
      since?: number;
      cursor?: Cursor;
      /** Stays open on an idle thread. Otherwise the stream ends when no run is left. */
      wait?: boolean;
    };

/** These are answered with an `Answer`, as JSON. */
export type JsonCommand =
  /** That thread or, with `orLatest` if there is no such thread, the latest. */
  | { op: "open"; threadId?: string; orLatest?: boolean }
  | { op: "read"; threadId: string }
  | { op: "list"; before?: string }
  | ({ op: "queue"; message: Message; steer?: boolean } & Starting)
  | ({ threadId: string; since?: number } & (
      | { op: "answer"; messageId: string; replies: readonly Reply[] }
      | { op: "unqueue"; messageId: string }
      | { op: "sendQueued"; messageId: string }
      /** With a `requestId`, only that run. */
      | { op: "stop"; requestId?: string }
      | { op: "head"; messageId: string }
      | { op: "select"; model?: string; mode?: string }
      | { op: "rename"; title: string }
      | { op: "rate"; messageId: string; rating: Rating | null }
      | { op: "view"; messageId: string; toolCallId: string; notes: ViewNotes }
      | { op: "delete" }
    ));

/** What a page that holds its own history may ask, with or without a store. */
export type StatelessCommand =
  /** Whether the model reads such a file. A handler with a store answers this too. */
  | { op: "checkFile"; mediaType: string; isLink: boolean; model?: string; mode?: string }
  | { op: "title"; messages: Message[] }
  | { op: "rate"; threadId?: string; messageId: string; rating: Rating | null; message: Message };

export type Command = StreamCommand | JsonCommand;

export interface ThreadPage {
  threads: Thread[];
  /** Pass it as `before` for the next page. Absent on the last. */
  next?: string;
}

export interface Answer extends Partial<ThreadPage> {
  /** Why the file that was asked about would be left out. */
  leftOut?: string;
  thread?: ThreadUpdate;
  offer?: Offer;
  title?: string;
}

/** A thread's state, with the messages that changed after the revision that the page named. */
export interface ThreadUpdate extends Thread {
  revision: number;
  deleted?: boolean;
  head?: string;
  mode?: string;
  model?: string;
  /** The ids of the messages that wait for their turn. */
  queue: string[];
  /** The `requestId` of the live run, and of the last one that ended. */
  running?: string;
  ended?: { requestId: string; status: RunStatus };
  nodes: NodeUpdate[];
  removed: string[];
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
  earlier?: { steps: Step[]; usage: Usage; model?: string };
}
