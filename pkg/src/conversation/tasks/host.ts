import type { Failure, Usage } from "../../../generated/types.js";
import type { Message } from "../../shim/message.js";
import type { Port } from "../../shim/run/port.js";
import type { TaskRecord } from "../../shim/run/task.js";
import type { RunRequest } from "../../shim/run/active-run.js";
import type { Ledger } from "../../shim/run/usage.js";
import type { TaskOperation } from "./apply.js";

/** What a page or a server gives the runner of one thread's tasks. */
export interface TaskHost {
  /** As last read or written. */
  tasks(): readonly TaskRecord[];
  /** Resolves to whether the operation changed anything, once that is stored. */
  apply(operation: TaskOperation): Promise<boolean>;
  /** Reads what others have written. */
  refresh(): Promise<unknown>;
  now(): number;
  /** Whether to try for a task that is queued, or that another runner has. */
  mayTake(task: TaskRecord): boolean;
  /** Waits until nobody else runs the task, and gives the release. For a host that has no `leaseMs`. */
  lock?(task: TaskRecord, signal: AbortSignal): Promise<(() => unknown) | undefined>;
  leaseMs?: number;
  /** A task that kills every process that takes it must not go round for ever. */
  maxTakeovers?: number;
  /** In characters of JSON. A call that ends up larger would leave its thread no room. */
  maxCallSize?: number;
  /** Whether tasks should be left for another process. */
  isLate?(): boolean;
  /** For a host that notes the requests of the task's run, so that none is lost with a process. */
  accountOf?(task: TaskRecord): TaskAccount;
  prepare(task: TaskRecord): Promise<TaskSetting>;
  /** Told of each run, which ends without rejecting. */
  onRun?(run: Promise<void>): void;
  onError(error: unknown): void;
  /** Told why a task rests, since no result will say so. */
  onOutage?(failure: Failure): void;
}

export interface TaskAccount extends Ledger {
  /** What the run has used under earlier runners, if its requests were noted. */
  recover(): Promise<Usage | undefined>;
  /** Tells the app of the run, unless another runner is to go on with it. */
  close(): Promise<void>;
}

export interface TaskSetting {
  port: Port;
  /** The branch that ends with the task's reply. */
  path: Message[];
  request: Omit<RunRequest, "trigger">;
  /** Someone counts the run's requests, so they are worth the writes of its account. */
  isCounted?: boolean;
}
