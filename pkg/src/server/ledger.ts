// Takes the usage records of a run or a title to `onUsage`. With a store, each request is noted
// there before it is sent, so that a sweep or a takeover finds those of a process that has died.

import type { Usage } from "../../generated/types.js";
import { addUsage } from "../shim/run/derive.js";
import type { Ledger, LedgerEntry, OpenRequest, UsageRecord } from "../shim/run/usage.js";
import { callHook, databaseOf, dataOf, type JobData, Jobs } from "./jobs.js";
import { OpenNote } from "./open-notes.js";
import type { Settings } from "./options.js";
import type { Job, ThreadStore } from "./store/types.js";
import type { Database } from "./threads/database.js";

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
    const source = {
      outputTokens: () => request.outputTokens(),
      data: () => this.#dataOf("open", request.soFar()),
    };
    const note = new OpenNote(this.#jobs, adding, source, this.settings);
    return {
      noted: adding.then(() => {}),
      close: (final) => {
        // No hook waits for a tally, so closing it is all that there is to do.
        const state = kind === "tally" ? "delivered" : "closed";
        const closing = note.close(final && this.#dataOf(state, final));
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

  #dataOf(state: JobData["state"], value: UsageRecord): JobData {
    return { state, value, ...(this.runId && { isKept: true }) };
  }

  async #deliver(job: Job): Promise<void> {
    const kept = dataOf(job).state === "delivered" ? job : await this.#jobs.deliver(job);
    if (kept) this.#kept.push(kept);
  }

  /** If the store fails, `onError` has heard of it, and the job is left to a sweep. */
  #track(work: Promise<unknown>): Promise<void> {
    const tracked: Promise<void> = work.catch(() => {}).then(() => void this.#work.delete(tracked));
    this.#work.add(tracked);
    return tracked;
  }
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
