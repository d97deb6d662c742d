// Takes the usage records of a run or a title to `onUsage`. With a store, each request is noted
// there before it is sent, so that a sweep or a takeover finds those of a process that has died.

import type { Usage } from "../../generated/types.js";
import { addUsage } from "../shim/run/derive.js";
import type { Ledger, LedgerEntry, OpenRequest, UsageRecord } from "../shim/run/usage.js";
import { callHook, databaseOf, dataOf, type JobData, Jobs } from "./jobs.js";
import type { Settings } from "./options.js";
import type { Job, ThreadStore } from "./store/types.js";
import type { Database } from "./threads/database.js";

/** How often an open request is looked at. */
const CHECK_MS = 150;
/** After this many looks with no growth, the reply has paused. */
const QUIET_CHECKS = 2;

/** For requests that no other process can take over. */
export function ledgerFor(settings: Settings, userId: string): Ledger {
  const { store, onUsage } = settings;
  if (store && onUsage) return new StoredLedger(databaseOf(store, settings), settings, userId);
  const close: LedgerEntry["close"] = async (record) => {
    if (record) await callHook(settings, "usage", record);
  };
  return { userId, open: () => ({ close }) };
}

export class StoredLedger implements Ledger {
  readonly #jobs: Jobs;
  readonly #work = new Set<Promise<unknown>>();
  /** Delivered records of the run. */
  readonly #kept: Job[] = [];

  /** `runId` is that of a run on a stored thread, whose records are kept until `release`. */
  constructor(
    database: Database,
    private readonly settings: Settings,
    readonly userId: string,
    private readonly runId?: string,
    private readonly isThreadGone: () => boolean = () => false,
  ) {
    // A stored run outlasts an outage. A response that waits for one should not.
    this.#jobs = new Jobs(database, settings, runId ? undefined : settings.leaseMs);
  }

  open(request: OpenRequest): LedgerEntry {
    const record = request.soFar();
    const kind = this.settings.onUsage ? "usage" : "tally";
    const id = `${prefixOf(record.runId)}${record.id}`;
    const adding = this.#jobs.add(id, kind, this.userId, this.#dataOf("open", record));
    const note = new OpenNote(this.#jobs, adding);
    const timer = this.#watch(request, note);
    return {
      noted: adding.then(() => {}),
      close: (final) => {
        clearInterval(timer);
        const closing = note.write(final && this.#dataOf("closed", final));
        const deliver = async (job: Job | undefined): Promise<void> => {
          if (job) await this.#deliver(job);
          // Erasing a user removes the job, but the request has been made all the same.
          else if (final && this.isThreadGone()) await callHook(this.settings, "usage", final);
        };
        return this.#track(closing.then(deliver));
      },
    };
  }

  /** Closes what earlier processes left open in the run, and gives all its records. */
  async recover(): Promise<UsageRecord[]> {
    const records = new Map<string, UsageRecord>();
    for (let isWhole = false; !isWhole;) {
      isWhole = true;
      for (const job of await this.#jobs.read(prefixOf(this.runId))) {
        if (records.has(job.id)) continue;
        const data = dataOf<UsageRecord>(job);
        if (data.state === "delivered") {
          this.#kept.push(job);
        } else {
          const taken = await this.#jobs.update(job, { ...data, state: "closed" });
          if (!taken) {
            isWhole = false;
            continue;
          }
          void this.#track(this.#deliver(taken));
        }
        records.set(job.id, data.value);
      }
    }
    return [...records.values()];
  }

  /** Resolves when every record that was closed has been offered to `onUsage`. */
  async idle(): Promise<void> {
    while (this.#work.size > 0) await Promise.all(this.#work);
  }

  /** The run has ended, so no process will add up its records again. */
  async release(): Promise<void> {
    await this.idle();
    await Promise.allSettled(this.#kept.splice(0).map((job) => this.#jobs.remove(job)));
  }

  /** Notes the request again as its reply grows, and often enough that no sweep takes it. */
  #watch(request: OpenRequest, note: OpenNote): ReturnType<typeof setInterval> {
    const renewMs = this.settings.leaseMs / 3;
    let noted = { tokens: 0, at: Date.now() };
    let lastTokens = 0;
    let quietChecks = 0;
    const check = (): void => {
      const tokens = request.outputTokens();
      quietChecks = tokens === lastTokens ? quietChecks + 1 : 0;
      lastTokens = tokens;
      const isDue =
        tokens > worthNoting(noted.tokens, quietChecks >= QUIET_CHECKS) ||
        Date.now() - noted.at >= renewMs;
      if (!isDue || note.isWriting) return;
      noted = { tokens, at: Date.now() };
      note.write(this.#dataOf("open", request.soFar())).catch(() => {});
    };
    return setInterval(check, Math.min(CHECK_MS, renewMs));
  }

  #dataOf(state: JobData["state"], value: UsageRecord): JobData {
    return { state, value, ...(this.runId && { isKept: true }) };
  }

  async #deliver(job: Job): Promise<void> {
    const kept = await this.#jobs.deliver(job);
    if (kept) this.#kept.push(kept);
  }

  /** If the store fails, `onError` has heard of it, and the job is left to a sweep. */
  #track(work: Promise<unknown>): Promise<void> {
    const tracked: Promise<void> = work.catch(() => {}).then(() => void this.#work.delete(tracked));
    this.#work.add(tracked);
    return tracked;
  }
}

/** The job of one request, which this process writes in turn for as long as it is open. */
class OpenNote {
  isWriting = true;
  /** Nothing once the job is no longer this process's to write. */
  #job: Promise<Job | undefined>;

  constructor(
    private readonly jobs: Jobs,
    adding: Promise<Job>,
  ) {
    this.#job = adding.catch(() => undefined).finally(() => (this.isWriting = false));
  }

  /** Without `data`, it removes the job. Gives the job if it now holds that data. */
  write(data: JobData | undefined): Promise<Job | undefined> {
    const before = this.#job;
    this.isWriting = true;
    const writing = before.then((job) => job && this.jobs.rewriteOpen(job, data));
    this.#job = writing.catch(() => before).finally(() => (this.isWriting = false));
    return writing;
  }
}

/** The output past which a request is noted again. It grows by a share, so a long reply costs few writes. */
function worthNoting(notedTokens: number, hasPaused: boolean): number {
  if (notedTokens === 0) return 0;
  return hasPaused ? notedTokens * 1.1 : notedTokens * 1.5 + 50;
}

function prefixOf(runId: string | undefined): string {
  return `usage/${runId}/`;
}

/** A stored run's records as they stand. It has none if nobody counts them. */
export async function readRecords(store: ThreadStore, runId: string): Promise<UsageRecord[]> {
  return (await store.readJobs(prefixOf(runId))).map((job) => dataOf<UsageRecord>(job).value);
}

export function totalOf(records: UsageRecord[]): Usage {
  return records.reduce<Usage>((total, { usage }) => addUsage(total, usage), {});
}
