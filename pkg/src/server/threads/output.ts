// Carries the live output of a process's runs to the store, all in one call.

import type { OutputEntry } from "../store/types.js";
import { FEW_STREAMS, MAX_BATCH_MS } from "../traffic.js";
import type { Database } from "./database.js";
import { Roster, untilNext } from "./ticker.js";

/**
 * A batch costs a row and a write to a socket for each run, whatever it holds. So batches grow with
 * the number of runs, by a millisecond for each, which keeps a busy process cheap and a quiet one smooth.
 */
const MIN_BATCH_MS = 50;
const WATCH_MS = 250;

export interface OutputSource {
  /** What to append now, if anything. One of the two methods below follows. */
  takeOutput(): OutputEntry | undefined;
  /** `revision` is `undefined` if the lease is lost. */
  appended(entry: OutputEntry, revision: number | undefined): void;
  appendFailed(): void;
}

export class OutputWriter {
  readonly sources: Roster<OutputSource> = new Roster({
    watchMs: WATCH_MS,
    intervalMs: () => this.#untilNextBatch(),
    tick: () => this.#write(),
    abandon: () => this.#settle(undefined),
  });
  /** The batch that the store has yet to answer for. */
  #batch: [OutputSource, OutputEntry][] = [];
  /** Runs that wait to read their model's reply. It is `undefined` while they read. */
  #gathering: (() => void)[] | undefined = [];

  constructor(
    private readonly database: Database,
    private readonly leaseMs: number,
  ) {}

  /**
   * In a busy process, a promise until just before the next batch. No reader would see a delta any
   * sooner, and reading many in one go costs a fraction of reading each as it comes.
   */
  nextBatch(): Promise<void> | undefined {
    const gathering = this.#gathering;
    if (!gathering || this.sources.size <= FEW_STREAMS) return undefined;
    return new Promise((resolve) => gathering.push(resolve));
  }

  /** Busy processes all write at the same moments by the store's clock, so readers know when to poll. */
  #untilNextBatch(): number {
    const periodMs = Math.min(MIN_BATCH_MS + this.sources.size, this.leaseMs / 2);
    if (periodMs < MAX_BATCH_MS) return periodMs;
    return untilNext(MAX_BATCH_MS, this.database.lastKnownNow);
  }

  async #letRunsRead(): Promise<void> {
    const gathering = this.#gathering ?? [];
    this.#gathering = undefined;
    for (const resolve of gathering) resolve();
    if (gathering.length > 0) await new Promise((resolve) => setTimeout(resolve));
    this.#gathering ??= [];
  }

  async #write(): Promise<void> {
    await this.#letRunsRead();
    const batch: [OutputSource, OutputEntry][] = [];
    for (const source of this.sources.alive) {
      const entry = source.takeOutput();
      if (entry) batch.push([source, entry]);
    }
    if (batch.length === 0) return;
    this.#batch = batch;
    const entries = batch.map(([, entry]) => entry);
    const revisions = await this.database
      .call((store) => store.append(entries, this.leaseMs))
      .catch(() => undefined);
    if (this.#batch === batch) this.#settle(revisions);
  }

  #settle(revisions: (number | undefined)[] | undefined): void {
    const batch = this.#batch;
    this.#batch = [];
    batch.forEach(([source, entry], index) =>
      revisions ? source.appended(entry, revisions[index]) : source.appendFailed(),
    );
  }
}
