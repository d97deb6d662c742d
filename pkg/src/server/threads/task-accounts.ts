// Accounts for one run of a task, from its claim to its end or pause, under however many processes.
// Its usage is the sum of its records, which the store keeps until `onFinish` has been given it.

import type { Usage } from "../../../generated/types.js";
import type { TaskAccount } from "../../conversation/tasks/host.js";
import { toolNotesOf } from "../../shim/message.js";
import type { Result } from "../../shim/result.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { TaskRecord, TaskStatus } from "../../shim/run/task.js";
import type { LedgerEntry, OpenRequest } from "../../shim/run/usage.js";
import { callOf } from "../../shim/tasks/results.js";
import { finishIdOf } from "../finish.js";
import { dataOf, Jobs } from "../jobs.js";
import { StoredLedger, totalOf } from "../ledger.js";
import type { FinishedRun, Settings } from "../options.js";
import type { Job } from "../store/types.js";
import type { Database } from "./database.js";

/** What the job for `onFinish` holds while it is open. */
export interface TaskRunKey {
  userId: string;
  threadId: string;
  taskId: string;
  runId: string;
}

/** A task that is still unfinished was paused when this run of it ended. */
const ENDINGS: Partial<Record<TaskStatus, Result["status"]>> = {
  done: "complete",
  failed: "error",
  cancelled: "aborted",
};

export class StoredAccount implements TaskAccount {
  readonly userId: string;
  readonly #ledger: StoredLedger;
  readonly #jobs: Jobs;
  #opening: Promise<unknown> | undefined;

  constructor(
    private readonly key: TaskRunKey,
    private readonly settings: Settings,
    private readonly database: Database,
    isThreadGone?: () => boolean,
  ) {
    this.userId = key.userId;
    this.#ledger = new StoredLedger(database, settings, key.userId, key.runId, isThreadGone);
    this.#jobs = new Jobs(database, settings);
  }

  /** The job is stored before the first request, so that a sweep ends a run that no process does. */
  open(request: OpenRequest): LedgerEntry {
    const { key } = this;
    if (this.settings.onFinish) {
      const data = { state: "open", value: key } as const;
      this.#opening ??= this.#jobs.add(finishIdOf(key), "finish", key.userId, data);
    }
    const entry = this.#ledger.open(request);
    return { ...entry, noted: Promise.all([this.#opening, entry.noted]).then(() => {}) };
  }

  async recover(): Promise<Usage | undefined> {
    const records = await this.#ledger.recover();
    return records.length > 0 ? totalOf(records) : undefined;
  }

  async close(): Promise<void> {
    const { key } = this;
    const thread = await this.database.read(key.userId, key.threadId);
    const task = thread.exists ? thread.tasks.find(({ id }) => id === key.taskId) : undefined;
    // Another process goes on with it.
    if (task?.run?.id === key.runId) return;
    await this.#ledger.idle();
    const records = await this.#ledger.recover();
    const [job] = await this.#jobs.read(finishIdOf(key));
    if (job && dataOf(job).state === "open") {
      const usage = totalOf(records);
      const model = records.at(-1)?.model;
      const value: FinishedRun = { ...key, model, usage, result: resultOf(task, usage) };
      await this.#ledger.idle();
      await this.#finish(job, value);
    }
    await this.#ledger.release();
  }

  /** Of two processes that find the run over, the one that closes its job tells the app. */
  async #finish(open: Job, value: FinishedRun): Promise<void> {
    const closed = await this.#jobs.rewriteOpen(open, { state: "closed", value });
    if (closed) await this.#jobs.deliver(closed);
  }
}

function resultOf(task: TaskRecord | undefined, usage: Usage): Result {
  const status = task ? (ENDINGS[task.status] ?? "paused") : "aborted";
  return {
    status,
    text: (task && toolNotesOf(callOf(task)).subagent?.text) ?? "",
    finishReason: status === "complete" ? "stop" : "other",
    usage,
    steps: [],
    messages: task ? [task.call] : [],
    pending: pendingOf(task?.call),
  };
}
