// The state, inputs and effects of the conversation machine. docs/architecture.md has its diagram.

import type { Failure, RunStatus } from "../../../../generated/types.js";
import type { Message, MessageNotes } from "../../../shim/message.js";
import type { Draft } from "../../../shim/run/input.js";
import type { LeaseRequest, Selection, ThreadNews } from "../../thread/backend.js";
import type { Drive, TurnRequest } from "../../../shim/run/turn.js";
import type { Reply } from "../../../shim/run/types.js";
import type { Tree } from "../../thread/tree.js";
import type { RequestOptions, WhenBusy } from "../types.js";

/** What happens between runs. Immutable: `step` returns a new one. */
export interface Conversation {
  traits: Traits;
  phase: Phase;
  tree: Tree;
  /** Every message that was accepted and is not in the tree yet, oldest first. */
  unsent: readonly Unsent[];
  /** After a stop or an error, nothing queued is sent until the user says so. */
  isHeld: boolean;
  /** Commands that wait for a run to end, oldest first. */
  deferred: readonly Command[];
  /** Answers given since the pause. A backend is told of them together. */
  replies: readonly Reply[];
  selection: Selection;
  /** The id of a run that another tab has going. */
  otherRun?: string;
  /**
   * A regeneration left no reply, so the old branch is visible again, ending in `last`. Until that
   * changes, trying again means answering its first `length` messages.
   */
  retry?: { last: Message | undefined; length: number };
  isClosed?: boolean;
}

/** What the agent is like. */
export interface Traits {
  /** Only its backend knows whether there is a run to join. */
  isRemote?: boolean;
  /** A run goes on when the page leaves, and resuming reads it again. */
  reattaches?: boolean;
  /** The backend holds the one history, which cannot branch. */
  keepsHistory?: boolean;
  /** The chat answers the approvals of a tool that the user has always allowed. */
  forgetsGrants?: boolean;
}

export type Phase =
  | { name: "idle"; error?: Failure }
  /** `sendAutomaticallyWhen` is being asked whether to go on. */
  | { name: "deciding" }
  /** The plan is visible, but not in the tree until the thread's lease is held. */
  | { name: "acquiring"; intent: Intent; plan: Plan; isCommitted?: boolean; probe?: Probe }
  | {
      name: "running";
      tickets: Ticket[];
      isStreaming?: boolean;
      /** A backend may report a failure and go on. */
      error?: Failure;
      /** Why it has been told to end. */
      ending?: "stop" | "leave" | "close";
      /** The copy of the resumed message, which keeps the text that the run replaces. */
      earlier?: Message;
      probe?: Probe;
    }
  /** Another tab runs the thread. */
  | { name: "following"; ending?: "stop" };

/**
 * A backend is being asked whether it has a run to join. Until it says so, the chat shows the
 * status and the error that it had.
 */
export interface Probe {
  error?: Failure;
}

/** Resolves an action's promise. The machine never calls one: it only passes it on. */
export type Ticket = (value?: PromiseLike<void>) => void;

export interface Unsent {
  draft: Draft;
  /** `next` has a command of its own. `steering` is offered to the run, and `steered` taken by it. */
  place: "queued" | "next" | "steering" | "steered";
  options?: RequestOptions;
  tickets: Ticket[];
  /** Queued in another tab or an earlier visit, so that only `sendQueued` sends it. */
  isForeign?: boolean;
}

/** A command that leads to a run. `id` names an unsent message. */
export type Intent = { options?: RequestOptions; ticket?: Ticket } & (
  | { type: "send"; id: string; whenBusy?: WhenBusy }
  | { type: "edit"; id: string; replacedId: string }
  | { type: "regenerate"; messageId?: string }
  | {
      type: "resume";
      /** What the last message must be. It is checked again when other tabs' changes arrive. */
      when: "unfinished" | "cut-off" | "answered";
      /** With this last message, the run starts whatever `when` says. */
      after?: Message;
      rejoin?: boolean;
      /** Changes the reply before the run takes it up. It must be pure. */
      amend?(reply: Message): Message;
    }
  | { type: "adopt"; drive: Drive; trigger: TurnRequest["trigger"] }
);

export type Command =
  | Intent
  | ({ options?: RequestOptions; ticket?: Ticket } & (
      | { type: "reply"; reply: Reply }
      | { type: "sendQueued"; id: string }
      | { type: "setMessages"; messages: Message[] }
      | { type: "switchBranch"; id: string }
      | { type: "stop" }
      /** What is left of `stop` while the run ends. */
      | { type: "stopped" }
    ));

/** What a run starts with. */
export interface Plan {
  tree: Tree;
  request: Omit<TurnRequest, "surface">;
}

export type Input =
  // From the app.
  | { type: "command"; command: Command; draft?: Draft }
  | { type: "removeQueued"; ids: string[] }
  /** Changes a message's notes, on any branch, whatever is running. `undefined` removes one. */
  | { type: "note"; id: string; notes: MessageNotes }
  | { type: "select"; selection: Selection }
  /** Sets or clears the error of a chat that has no run. */
  | { type: "error"; error?: Failure }
  | { type: "decided"; phase: Phase; isWanted: boolean; resume: Intent }
  /** The attachments of this message have been read. */
  | { type: "attached"; message: Message }
  // From the run or the backend.
  | { type: "progress"; messages: Message[]; isStreaming: boolean; error?: Failure }
  /** The run has emitted `run.start`. */
  | { type: "started" }
  | { type: "steered"; id: string; outcome: "taken" | "blocked" | "refused" }
  | { type: "finished"; status: RunStatus; error?: Failure; isStored: boolean }
  /** The app has heard of the run's end. With `mayGoOn`, it is asked whether to run again. */
  | { type: "proceed"; mayGoOn?: boolean }
  // From the thread store.
  | { type: "acquired"; intent: Intent; spareId: string }
  | { type: "news"; news: ThreadNews }
  | { type: "leave"; isClosing?: boolean };

export type Effect =
  | { type: "acquire"; intent: Intent; kind: LeaseRequest["kind"] }
  | { type: "release"; isDetached?: boolean }
  | { type: "start"; request: Plan["request"]; drive?: Drive }
  | { type: "abort" | "detach" | "stopOtherRun" }
  | { type: "steer"; draft: Draft }
  | { type: "decide"; phase: Phase; resume: Intent }
  /** Resolves the tickets once the thread is saved. */
  | { type: "settle"; tickets: (Ticket | undefined)[] };

/** The copy of the state that one step fills in, and the effects that it gathers. */
export interface Transition extends Conversation {
  effects: Effect[];
}
