// The state, inputs and effects of the conversation machine. docs/architecture.md has its diagram.

import type { Failure } from "../../../../generated/types.js";
import type { Goal, Message } from "../../../shim/message.js";
import type { Draft } from "../../../shim/run/input.js";
import type { Selection } from "../../../shim/run/port.js";
import type { Drive, RunRequest } from "../../../shim/run/active-run.js";
import type { Reply } from "../../../shim/run/types.js";
import type { LeaseRequest } from "../../thread/backend.js";
import type { ChatOperation } from "../../thread/chat-rules.js";
import type { Applied, Operation, OperationOf, ThreadState } from "../../thread/state.js";
import type { Changed } from "../../thread/tree.js";
import type { RequestOptions, WhenBusy } from "../types.js";

/** A thread, and what this chat is doing with it. Immutable: `step` returns a new one. */
export interface Conversation {
  traits: Traits;
  /** Absent until they have been downloaded, which a command that needs them waits for. */
  later?: LaterSteps;
  phase: Phase;
  /** Only `apply` changes it, unless a backend gives another. */
  thread: ThreadState;
  /**
   * The messages that this chat has accepted and has yet to send, oldest first. A queued message
   * with no sender is another tab's, or was left by an earlier visit. Only `sendQueued` sends it.
   */
  senders: readonly Sender[];
  /** Commands that wait for a run to end, oldest first. */
  deferred: readonly Command[];
  /** Answers given since the pause. A backend is told of them together. */
  replies: readonly Reply[];
  /** The id of a run that another tab has going. */
  otherRun?: string;
  isClosed?: boolean;
}

/** The steps that only a conversation with a reply in it needs. They load with the first run. */
export interface LaterSteps {
  planOf(state: Conversation, intent: LaterIntent): RunPlan | undefined;
  perform(next: Transition, command: Command & { type: "reply" | "switchBranch" }): void;
  /** Asks `sendAutomaticallyWhen` whether to go on. */
  decide(next: Transition): void;
  approveGranted(next: Transition): void;
  /** Ends the run in the thread. No run writes a reply before these steps have loaded. */
  finish(next: Transition, operation: OperationOf<"finish">): void;
  goalOf(chosen: Selection["goal"], messages: readonly Message[], shown?: Goal): Goal | undefined;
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
  /** `error` is one that no run caused. A run's is the thread's `failure`. */
  | { name: "idle"; error?: Failure }
  /** `sendAutomaticallyWhen` is being asked whether to go on. */
  | { name: "deciding" }
  /** The plan is on show, but is not committed to the thread until its lease is held. */
  | { name: "acquiring"; intent: Intent; plan: RunPlan; isCommitted?: boolean; probe?: Probe }
  | {
      name: "running";
      tickets: Ticket[];
      isStreaming?: boolean;
      /** A backend may report a failure and go on. */
      error?: Failure;
      /** Why it has been told to end. */
      ending?: "stop" | "leave" | "close";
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

export interface Sender {
  draft: Draft;
  /**
   * `next` has a command of its own, and is not in the thread's queue. The others are:
   * `steering` has been offered to the run, and `steered` has been taken by it.
   */
  place: "next" | "queued" | "steering" | "steered";
  options?: RequestOptions;
  tickets: Ticket[];
}

/** A command that leads to a run. `id` names a sender's message. */
export type Intent = { options?: RequestOptions; ticket?: Ticket } & (
  | { type: "send"; id: string; whenBusy?: WhenBusy }
  | { type: "edit"; id: string; replacedId: string }
  | { type: "regenerate"; messageId?: string }
  | {
      type: "resume";
      /** What the last message must be. It is checked again when other tabs' changes arrive. */
      when: "unfinished" | "cut-off" | "answered" | "woken";
      /**
       * With this last message, the run starts whatever `when` says. One that is `woken` by a task
       * starts only then, and writes a new reply.
       */
      after?: Message;
      /** For `cut-off`: that of the failure whose rest is over. No other rest is cut short. */
      retryAt?: number;
      rejoin?: boolean;
      continue?: boolean;
      spareId?: string;
    }
  | { type: "adopt"; drive: Drive; trigger: RunRequest["trigger"] }
);

export type LaterIntent = Exclude<Intent, { type: "send" }>;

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

/** The operation that starts a run, the thread after it, and what the run is asked to do. */
export interface RunPlan extends Applied {
  operation: Operation;
  request: Omit<RunRequest, "surface">;
  /** The run may turn out to have nothing to do. */
  isProbe?: boolean;
}

export type Input =
  // From the app.
  | { type: "command"; command: Command; draft?: Draft }
  /** An operation that need not wait for a run. */
  | { type: "change"; operation: ChatOperation }
  /** Sets or clears the error of a chat that has no run. */
  | { type: "error"; error?: Failure }
  // From the run or the backend.
  | { type: "progress"; messages: Message[]; isStreaming: boolean; error?: Failure }
  /** The run has emitted `run.start`. */
  | { type: "started" }
  | { type: "steered"; id: string; outcome: "taken" | "blocked" | "refused" }
  | { type: "finished"; operation: OperationOf<"finish">; isStored: boolean }
  /** The app has heard of the run's end. With `mayGoOn`, it is asked whether to run again. */
  | { type: "proceed"; mayGoOn?: boolean }
  // From what keeps the threads.
  | { type: "acquired"; intent: Intent }
  /** A pure step like any other, whose code loads only with what gives it. */
  | { type: "step"; take(next: Transition): void }
  | { type: "leave"; isClosing?: boolean };

export type Effect =
  | { type: "commit"; operation: Operation; changed: Changed }
  | { type: "acquire"; intent: Intent; kind: LeaseRequest["kind"] }
  | { type: "release"; isDetached?: boolean }
  | { type: "start"; request: RunPlan["request"]; drive?: Drive }
  | { type: "abort" | "detach" | "stopOtherRun" }
  | { type: "steer"; draft: Draft }
  | { type: "decide"; phase: Phase; resume: Intent }
  /** Resolves the tickets once the thread is saved. */
  | { type: "settle"; tickets: (Ticket | undefined)[] };

/** The copy of the state that one step fills in, and the effects that it gathers. */
export interface Transition extends Conversation {
  effects: Effect[];
}
