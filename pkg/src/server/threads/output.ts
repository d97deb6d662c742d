// Carries the live output of a process's runs to the store, all in one call.

import type { OutputEntry } from "../store/types.js";
import type { Database } from "./database.js";

/**
 * A batch costs a row and a write to a socket for each run, whatever it holds. So batches grow with
 * the number of runs, by a millisecond for each, which keeps a busy process cheap and a quiet one smooth.
 */
const MIN_BATCH_MS = 50;
const MAX_BATCH_MS = 160;

export interface OutputSource {
  /** What to append now, if anything. One of the two methods below follows. */
  takeOutput(): OutputEntry | undefined;
  /** `revision` is `undefined` if the lease is lost. */
  appended(entry: OutputEntry, revision: number | undefined): void;
  appendFailed(): void;
}

export class OutputWriter {
  readonly #sources = new Set<OutputSource>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isWriting = false;

  constructor(
    private readonly database: Database,
    private readonly leaseMs: number,
  ) {}

  add(source: OutputSource): void {
    this.#sources.add(source);
    if (!this.#timer) this.#schedule();
  }

  remove(source: OutputSource): void {
    this.#sources.delete(source);
    if (this.#sources.size > 0) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #schedule(): void {
    const ms = Math.min(MIN_BATCH_MS + this.#sources.size, MAX_BATCH_MS, this.leaseMs / 2);
    this.#timer = setTimeout(() => {
      this.#schedule();
      void this.#write();
    }, ms);
  }

  async #write(): Promise<void> {
    if (this.#isWriting) return;
    const batch: [OutputSource, OutputEntry][] = [];
    for (const source of this.#sources) {
      const entry = source.takeOutput();
      if (entry) batch.push([source, entry]);
    }
    if (batch.length === 0) return;
    this.#isWriting = true;
    const entries = batch.map(([, entry]) => entry);
    const revisions = await this.database
      .call((store) => store.append(entries, this.leaseMs))
      .catch(() => undefined);
    this.#isWriting = false;
    batch.forEach(([source, entry], index) =>
      revisions ? source.appended(entry, revisions[index]) : source.appendFailed(),
    );
  }
}
