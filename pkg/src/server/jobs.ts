// Keeps what `onUsage` and `onFinish` must hear of in the store, until the hook has returned.

import { callSafely, fatal, messageOf } from "../shim/error.js";
import { backoffMs } from "../shim/http/backoff.js";
import { type ErrorContext, errorListener, type Settings } from "./options.js";
import type { Job, ThreadStore } from "./store/types.js";
import { Database, RECORD_ONLY } from "./threads/database.js";

/** A `tally` is a usage record that no hook waits for. It is there for a takeover to count. */
const HOOKS = { usage: "onUsage", finish: "onFinish", tally: undefined } as const;
const LONGEST_RETRY_MS = 60_000;
/** With the store down for this long, a job is left to a sweep. */
const GIVE_UP_MS = 600_000;
/** How long a delivered record waits for its run to end, which removes it. */
const KEPT_MS = 7 * 24 * 60 * 60 * 1000;
const SWEEP_BATCH = 20;

export type JobKind = keyof typeof HOOKS;

/** A job's `data`. What one release writes, every later one reads. */
export interface JobData<Value = unknown> {
  /** Only an `open` job's value may change, and none is delivered while it is open. */
  state: "open" | "closed" | "delivered";
  value: Value;
  /** It belongs to a run that another process may take over, and add up. */
  isKept?: boolean;
  failures?: number;
}

/** Calls a hook, and resolves to whether it returned. `onError` hears of one that did not. */
export async function callHook(
  settings: Settings,
  kind: JobKind,
  value: unknown,
): Promise<boolean> {
  const name = HOOKS[kind];
  try {
    if (name) await settings[name]?.(value as never);
    return true;
  } catch (error) {
    const { userId, threadId, runId } = value as ErrorContext;
    const onError = errorListener(settings, { userId, threadId, runId });
    callSafely(onError, fatal("callback", `\`${name}\` threw: ${messageOf(error)}`));
    return false;
  }
}

export function dataOf<Value>(job: Job): JobData<Value> {
  return JSON.parse(job.data) as JobData<Value>;
}

export class Jobs {
  /** A call is tried again for `patienceMs` while the store is down. */
  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly patienceMs: number = GIVE_UP_MS,
  ) {}

  /** No sweep takes the job for `leaseMs`. */
  async add(id: string, kind: JobKind, userId: string, data: JobData): Promise<Job> {
    const job = { id, kind, userId, data: JSON.stringify(data) };
    await this.#call((store) => store.addJob(job, this.settings.leaseMs));
    return { ...job, version: 0 };
  }

  read(idPrefix: string): Promise<Job[]> {
    return this.#call((store) => store.readJobs(idPrefix));
  }

  /** Gives nothing if the job has changed since it was read. */
  async update(
    job: Job,
    data: JobData,
    delayMs: number = data.state === "delivered" ? KEPT_MS : this.settings.leaseMs,
  ): Promise<Job | undefined> {
    const change = { data: JSON.stringify(data), delayMs };
    const isDone = await this.#call((store) => store.updateJob(job.id, job.version, change));
    return isDone ? { ...job, data: change.data, version: job.version + 1 } : undefined;
  }

  remove(job: Job): Promise<boolean> {
    return this.#call((store) => store.updateJob(job.id, job.version, null));
  }

  /**
   * Changes a job for as long as it is open, whatever its version, or without `data` removes it.
   * Gives the job if it now holds that data.
   */
  async rewriteOpen(known: Job, data: JobData | undefined): Promise<Job | undefined> {
    for (let job: Job | undefined = known; job && dataOf(job).state === "open";) {
      if (!data && (await this.remove(job))) return undefined;
      const written = data && (await this.update(job, data));
      if (written) return written;
      // Either the answer to a write was lost, or another process has taken this one for dead.
      [job] = await this.read(known.id);
      if (job && job.data === JSON.stringify(data)) return job;
    }
    return undefined;
  }

  /** Hands a closed job to its hook. Gives the job if it was delivered, and is kept. */
  async deliver(job: Job): Promise<Job | undefined> {
    const data = dataOf(job);
    if (!(await callHook(this.settings, job.kind as JobKind, dataOf(job).value))) {
      await this.retryLater(job);
      return undefined;
    }
    if (data.isKept) return this.update(job, { ...data, state: "delivered" });
    await this.remove(job);
    return undefined;
  }

  async retryLater(job: Job): Promise<void> {
    const data = dataOf(job);
    const { failures = 0 } = data;
    const delayMs = Math.ceil(backoffMs(failures, LONGEST_RETRY_MS));
    const waiting = await this.update(job, { ...data, failures: failures + 1 }, delayMs);
    if (!waiting) return;
    // A sweep takes it up if this process is gone by then, so the timer keeps none alive.
    const timer = setTimeout(() => this.#take(waiting).catch(() => {}), delayMs);
    (timer as { unref?(): void }).unref?.();
  }

  /** Delivers what is due: the jobs of processes that have died, and those whose hook threw. */
  async sweep(closeTaskRun: (job: Job) => Promise<void>): Promise<void> {
    const { settings } = this;
    const kinds = Object.entries(HOOKS).flatMap(([kind, name]) =>
      !name || settings[name] ? kind : [],
    );
    const seen = new Set<string>();
    for (;;) {
      const due = await this.#call((store) =>
        store.claimJobs(kinds, SWEEP_BATCH, settings.leaseMs),
      );
      await Promise.all(
        due.map((job) => (isOpenTaskRun(job) ? closeTaskRun(job) : this.#take(job))),
      );
      // Jobs whose hook keeps failing come round again, and must not keep a sweep from ending.
      const hasNew = due.some(({ id }) => !seen.has(id));
      if (due.length < SWEEP_BATCH || !hasNew) return;
      for (const { id } of due) seen.add(id);
    }
  }

  async #take(job: Job): Promise<void> {
    const data = dataOf(job);
    if (data.state === "delivered") return void (await this.remove(job));
    if (data.state === "open" && this.database.isRecovering) return;
    if (job.kind === "finish" && data.state === "open") {
      const { threadId = "" } = data.value as ErrorContext;
      const stored = await this.#call((store) => store.read(job.userId, threadId, RECORD_ONLY));
      // While the thread has a lease, its holder or a takeover calls the hook, with the whole history.
      if (stored?.thread.lease && !stored.thread.deleted) return;
    }
    const taken = await this.update(job, { ...data, state: "closed" });
    if (taken) await this.deliver(taken);
  }

  async #call<Value>(use: (store: ThreadStore) => Promise<Value>): Promise<Value> {
    const deadline = Date.now() + this.patienceMs;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.database.call(use);
      } catch (error) {
        if (Date.now() >= deadline) throw error;
        await new Promise((resolve) => setTimeout(resolve, backoffMs(attempt, 1_000)));
      }
    }
  }
}

/** Such a job has no value for `onFinish` yet, and only its task says whether the run is over. */
function isOpenTaskRun(job: Job): boolean {
  const { state, value } = dataOf<{ taskId?: string }>(job);
  return job.kind === "finish" && state === "open" && value.taskId !== undefined;
}

/** For work that belongs to no stored thread. */
export function databaseOf(store: ThreadStore, settings: Settings): Database {
  return new Database(store, { onError: (error) => callSafely(errorListener(settings), error) });
}
