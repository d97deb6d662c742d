// A process's hold on a thread, whose id is a fencing token. Everything that a run writes goes through here, one call at a time.

import { pacer } from "../../shim/run/pace.js";
import { PIECE } from "../../shim/run/paced-json.js";
import type { OutputChunk, OutputEntry } from "../store/types.js";
import type { ThreadChange } from "./change.js";
import { type Database, Unavailable } from "./database.js";
import type { OutputSource, OutputWriter } from "./output.js";
import type { RequestSealer } from "./requests.js";
import type { LoadedThread } from "./thread.js";
import type { Member } from "./ticker.js";
import type { Watcher } from "./watcher.js";

/** A silent run still asks this often, which renews its lease and tells it of a stop. */
const HEARTBEAT_MS = 200;
const RETRY_MS = 250;
/** A busy process hears of a step's end just before a batch, and the save that follows comes just after. */
const SOON_MS = 40;
/** With the store down for this long, the run is left for a takeover. */
const GIVE_UP_MS = 600_000;

export interface LeaseServices {
  database: Database;
  output: OutputWriter;
  watcher: Watcher;
  sealer: RequestSealer;
  leaseMs: number;
}

export interface LeaseHolder {
  /** Stages the run's state. Called again for each attempt, and must leave the run as it is. */
  stage(change: ThreadChange): void;
  /** The thread has been written or read again. */
  changed(): void;
  /** Another process has the thread, or it was deleted. Nothing more is written. */
  lost(): void;
}

interface Save {
  /** Stages more than the run's state. */
  edit?(change: ThreadChange): void;
  /** Until then it waits for another save, whose write it can share. */
  notBefore?: number;
  resolve(isSaved: boolean): void;
}

export class RunLease implements OutputSource {
  readonly id: string;
  /** The length of the output that the store has yet to confirm. */
  unsaved = 0;
  /** Once the lease has been dropped, resolves when the run's request may end. */
  released: Promise<void> | undefined;
  readonly #member: Member;
  #lines: string[] = [];
  /** Once cut, a chunk is only ever sent as it is, so that a repeat after a lost answer is harmless. */
  #chunks: OutputChunk[] = [];
  /** The header has position 0, and was written with the lease. */
  #position = 1;
  #saves: Save[] = [];
  #isBusy = false;
  #isOver = false;
  /** The store has a later revision than the copy. */
  #isStale = false;
  #confirmedAt = Date.now();
  #drained: (() => void)[] = [];
  readonly #pace = pacer();

  constructor(
    readonly thread: LoadedThread,
    header: string,
    private readonly services: LeaseServices,
    private readonly holder: LeaseHolder,
  ) {
    this.id = thread.lease as string;
    this.#member = services.output.sources.add(this);
    services.watcher.publish(thread, this.id, 1, [header], this.#member);
  }

  add(line: string): void {
    if (this.#isOver) return;
    this.#lines.push(line);
    this.unsaved += line.length;
  }

  /** Resolves when the store has next confirmed output. */
  whenDrained(): Promise<void> {
    return new Promise((resolve) => (this.#isOver ? resolve() : this.#drained.push(resolve)));
  }

  /** Writes the run's state with its output so far. Resolves to `false` only if the lease is lost. */
  save(edit?: Save["edit"]): Promise<boolean> {
    if (this.#isOver) return Promise.resolve(false);
    // The core's other events of this moment come first, so that the state and the output agree.
    queueMicrotask(() => void this.#work());
    return new Promise((resolve) => this.#saves.push({ edit, resolve }));
  }

  /** As `save`, but with a later batch, or with a save that comes before that. */
  saveSoon(): void {
    if (!this.#isOver) this.#saves.push({ notBefore: Date.now() + SOON_MS, resolve() {} });
  }

  /** This process has written the thread through another copy, so there is no need to wait to hear. */
  refreshSoon(): void {
    this.#isStale = true;
    this.#workInScope();
  }

  /** This process has taken the run over from a request that its host had ended. */
  loseSoon(): void {
    this.#member.scope.run(() => this.#lose()).catch(() => this.drop());
  }

  /** Stops writing, and leaves the lease to lapse. */
  drop(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.released = this.services.output.sources.remove(this);
    this.services.watcher.unpublish(this.thread, this.id);
    for (const { resolve } of this.#saves.splice(0)) resolve(false);
    for (const resolve of this.#drained.splice(0)) resolve();
  }

  takeOutput(): OutputEntry | undefined {
    this.#workInScope();
    if (this.#isBusy || this.#saves.length > 0) return undefined;
    const quietMs = Math.min(HEARTBEAT_MS, this.services.leaseMs / 4);
    if (this.unsaved === 0 && Date.now() - this.#confirmedAt < quietMs) return undefined;
    this.#isBusy = true;
    const { userId, id: threadId } = this.thread;
    return { userId, threadId, lease: this.id, chunks: this.#cut() };
  }

  appended({ chunks }: OutputEntry, revision: number | undefined): void {
    this.#isBusy = false;
    // Reading again also tells whether a lost lease was taken, or its thread deleted.
    this.#isStale ||= revision !== this.thread.revision;
    if (revision !== undefined) this.#confirm(chunks);
    this.#workInScope();
  }

  appendFailed(): void {
    this.#isBusy = false;
    if (Date.now() - this.#confirmedAt > GIVE_UP_MS) this.loseSoon();
    this.#workInScope();
  }

  get #hasWork(): boolean {
    return this.#isStale || this.#saves.some(({ notBefore = 0 }) => notBefore <= Date.now());
  }

  /** For callers in another request's scope, which may end before the work does. */
  #workInScope(): void {
    if (this.#hasWork && !this.#isBusy && !this.#isOver)
      void this.#member.scope.run(() => this.#work());
  }

  async #work(): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    while (!this.#isOver && this.#hasWork) {
      // A large event and the write that it causes each take a while.
      if (this.unsaved > PIECE) await this.#pace();
      if (this.#isOver) break;
      try {
        if (this.#isStale) await this.#refresh();
        else await this.#write();
      } catch (error) {
        const canRetry = error instanceof Unavailable;
        if (!canRetry || Date.now() - this.#confirmedAt > GIVE_UP_MS) this.#lose();
        else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.#isBusy = false;
  }

  async #refresh(): Promise<void> {
    const { thread } = this;
    await this.services.database.refresh(thread);
    // A write that came during the read is noticed at the next call.
    this.#isStale = false;
    if (this.#isOver) return;
    if (thread.lease === this.id) return this.holder.changed();
    // Only this process ends a run under this lease, so that was a write whose answer got lost.
    if (thread.data.last?.lease !== this.id) return this.#lose();
    for (const { resolve } of this.#saves.splice(0)) resolve(true);
    this.drop();
  }

  async #write(): Promise<void> {
    const change = await this.services.database.change(this.thread);
    if (this.#isOver) return;
    const saves = [...this.#saves];
    change.leaseMs = this.services.leaseMs;
    this.holder.stage(change);
    for (const { edit } of saves) edit?.(change);
    change.chunks = this.#cut();
    this.#isStale = !(await this.services.database.write(change));
    if (this.#isStale || this.#isOver) return;
    this.#confirm(change.chunks);
    const isReleased = change.lease !== this.id || change.leaseMs === 0;
    // A stop that came with the last read must be heard before a tool is let go.
    if (!isReleased) this.holder.changed();
    for (const { resolve } of this.#saves.splice(0, saves.length)) resolve(true);
    if (isReleased) this.drop();
  }

  #cut(): OutputChunk[] {
    if (this.#lines.length > 0) {
      const data = this.#lines.splice(0).join("\n");
      this.#chunks.push({ lease: this.id, position: this.#position++, data });
    }
    return [...this.#chunks];
  }

  #confirm(chunks: OutputChunk[]): void {
    if (this.#isOver) return;
    this.#confirmedAt = Date.now();
    this.#chunks.splice(0, chunks.length);
    const waiting = [...this.#lines, ...this.#chunks.map(({ data }) => data)];
    this.unsaved = waiting.reduce((sum, text) => sum + text.length, 0);
    const output = chunks.map(({ data }) => data);
    const next = this.#position - this.#chunks.length;
    this.services.watcher.publish(this.thread, this.id, next, output, this.#member);
    for (const resolve of this.#drained.splice(0)) resolve();
  }

  #lose(): void {
    if (this.#isOver) return;
    // Stop the run before its checkpoints fail, or a tool that waits for one might still start.
    this.holder.lost();
    this.drop();
  }
}
