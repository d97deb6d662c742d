// A task is a call whose result comes later. It leaves its reply for a message of its own, which
// a run that asks no model carries on with. So it is checked, saved and resumed like any call.

import type { Failure, TaskStatus, Usage } from "../../../generated/types.js";
import type { Message, PendingCall, Subagent, ToolNotes } from "../message.js";

export type { TaskStatus };

/**
 * A call whose result comes later.
 *
 * @example
 * const running: Task[] = chat.getState().tasks.filter(({ status }) => status === "running");
 */
export interface Task {
  /** Its call's. */
  id: string;
  /** The reply that began it. */
  messageId: string;
  toolName: string;
  input: unknown;
  /** Its approver has changed `input`. The reply keeps the call as the model wrote it. */
  corrected?: boolean;
  status: TaskStatus;
  /** What it waits for a person to answer. These are in `state.pending` too. */
  pending: PendingCall[];
  /** The last value that a generator has yielded. */
  progress?: unknown;
  subagent?: Subagent;
  usage?: Usage;
  output?: unknown;
  /** What the model reads in place of `output`, if that is not kept from the page. */
  modelOutput?: ToolNotes["modelOutput"];
  errorText?: string;
  /** When a `queued` task that could not go on is tried again, in milliseconds since 1970. */
  retryAt?: number;
  /** Set if it `failed` with no error of its tool's, or was cancelled as that ran. One that was `interrupted` may have taken effect. */
  failure?: "denied" | "interrupted";
}

/** What is stored of a task. What one release writes, every later one reads. */
export interface TaskRecord extends Pick<Task, "id" | "messageId" | "status"> {
  /** Its place among the thread's tasks. */
  order: number;
  /** A reply whose one part is the call. */
  call: Message;
  /** The mode whose tools it needs. */
  mode?: string;
  /** It waits while this many tasks that have this field are running. */
  maxRunning?: number;
  /** Its result begins no turn once tasks have begun this many in a row. */
  maxTurns: number;
  /** Who runs it. `id` is a fencing token, and a server's lease lapses at `until`. */
  runner?: { id: string; until?: number };
  /** Its run, which lasts from a claim to an end or a pause, and what it had used before that. */
  run?: { id: string; earlierUsage?: Usage };
  /**
   * The run that began it, and what that has used itself. They share one `maxCost`. `budgetId` is
   * the run that a person asked for, and `firstMaxCost` the limit that its budget began with.
   */
  lead?: { runId: string; usage: Usage; budgetId: string; firstMaxCost?: number };
  /** The turn that its result began, which spends the same budget. */
  woken?: TurnNote;
  /** How often it was taken over since it last finished a call. */
  takeovers?: number;
  /** Set while its agent cannot be started, or its provider is down. */
  rest?: Rest;
  /** Its result has begun its one turn, or whoever cancelled it knows how it ended. */
  needsNoTurn?: boolean;
  /** On a server, names the request that its agent is made from. */
  requestId?: string;
}

/** What a turn has used itself, in all its tries. */
export interface TurnNote {
  /** Of its first try. */
  runId: string;
  /** Of its reply. */
  messageId: string;
  usage: Usage;
}

/** How often in a row some work could not go on, and when to try it again. */
export interface Rest {
  count: number;
  until: number;
  isOutage?: boolean;
  /** When it failed, if that was for want of a connection. */
  offlineAt?: number;
}

/** A run's failure as its thread keeps it. */
export interface RunFailure extends Failure {
  /** When the turn is tried again by itself, in milliseconds since 1970. */
  retryAt?: number;
  /** How often in a row it had rested before. */
  rests?: number;
}

export type NewTask = Omit<TaskRecord, "order" | "status">;

/** The call ids that related runs share. */
export interface CallIds {
  callIds: Set<string>;
  /** Each live run's way of learning that an id was taken. */
  runs: Set<(id: string) => void>;
}

/** What the run that carries a task out has of that task. */
export interface OwnTask {
  id: string;
  keeper: TaskKeeper;
}

/** What a run has of whatever keeps its thread's tasks. */
export interface TaskKeeper {
  /** Of every branch, oldest first. */
  tasks(): readonly TaskRecord[];
  /** Resolves once the task is stored. A repeat changes nothing. */
  begin(task: NewTask): Promise<unknown>;
  cancel(id: string): Promise<unknown>;
  /** Notes what a turn has used: the one that began the task, or the one that its result began. */
  noteTurn(id: string, turn: TurnNote): Promise<unknown>;
  subscribe(listener: () => void): () => void;
  /** Those of the tasks' runs. */
  readonly ids: CallIds;
}
