// Carries the live output of a process's runs to the store, all in one call.

import type { OutputEntry } from "../store/types.js";
import { FEW_STREAMS, MAX_BATCH_MS } from "../traffic.js";
import type { Database } from "./database.js";
import { type Member, Ticker } from "./ticker.js";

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
  readonly #sources = new Map<OutputSource, Member>();
  readonly #ticker: Ticker;
  /** The batch that the store has yet to answer for. */
  #batch: [OutputSource, OutputEntry][] = [];
  /** Runs that wait to read their model's reply. It is `undefined` while they read. */
  #gathering: (() => void)[] | undefined = [];

  constructor(
    private readonly database: Database,
    private readonly leaseMs: number,
  ) {
    this.#ticker = new Ticker({
      watchMs: WATCH_MS,
      intervalMs: () => Math.min(MIN_BATCH_MS + this.#sources.size, MAX_BATCH_MS, leaseMs / 2),
      tick: () => this.#write(),
      abandon: () => this.#settle(undefined),
    });
  }

  /** Call it in the scope of the run's request. */
  add(source: OutputSource): Member {
    const member = this.#ticker.join();
    this.#sources.set(source, member);
    return member;
  }

  /** Resolves when no other run's output depends on this one's request. */
  async remove(source: OutputSource): Promise<void> {
    const member = this.#sources.get(source);
    this.#sources.delete(source);
    if (member) await this.#ticker.leave(member);
  }

  /**
   * In a busy process, a promise until just before the next batch. No reader would see a delta any
   * sooner, and reading many in one go costs a fraction of reading each as it comes.
   */
  nextBatch(): Promise<void> | undefined {
    const gathering = this.#gathering;
    if (!gathering || this.#sources.size <= FEW_STREAMS) return undefined;
    return new Promise((resolve) => gathering.push(resolve));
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
    for (const [source, member] of this.#sources) {
      // The lease of a run that its host has cancelled must lapse.
      const entry = !member.isSilent && source.takeOutput();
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
