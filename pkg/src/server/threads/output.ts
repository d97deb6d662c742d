// Carries the live output of a process's runs to the store, all in one call.

import type { OutputEntry } from "../store/types.js";
import type { Database } from "./database.js";

const BATCH_MS = 50;

export interface OutputSource {
  /** What to append now, if anything. One of the two methods below follows. */
  takeOutput(): OutputEntry | undefined;
  /** `revision` is `undefined` if the lease is lost. */
  appended(entry: OutputEntry, revision: number | undefined): void;
  appendFailed(): void;
}

export class OutputWriter {
  readonly #sources = new Set<OutputSource>();
  #timer: ReturnType<typeof setInterval> | undefined;
  #isWriting = false;

  constructor(
    private readonly database: Database,
    private readonly leaseMs: number,
  ) {}

  add(source: OutputSource): void {
    this.#sources.add(source);
    this.#timer ??= setInterval(() => void this.#write(), BATCH_MS);
  }

  remove(source: OutputSource): void {
    this.#sources.delete(source);
    if (this.#sources.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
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
