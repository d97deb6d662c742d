// Keeps one thread and its stored copy in step. Its reads and writes happen one after another.

import type { Failure } from "../../../generated/types.js";
import { fatal } from "../../shim/error.js";
import { randomId } from "../../shim/random.js";
import type { Port } from "../../shim/run/port.js";
import type { LeaseRequest, ThreadHost, ThreadSnapshot } from "../thread/backend.js";
import type { Operation } from "../thread/state.js";
import { type Changed, treeOf } from "../thread/tree.js";
import { isSameJson } from "./edits.js";
import { storageFailure, storedFailure } from "./failure.js";
import { TabLease } from "./lease.js";
import { clashes, merge } from "./merge.js";
import { keyOf, restoreSelection, storedSelection } from "./selection.js";
import { ThreadCopy } from "./thread-copy.js";
import type { ChatStorage, StoredThread, Tabs, ThreadRecord } from "./types.js";

export interface ReplicaContext {
  readonly storage: ChatStorage;
  readonly chatId: string;
  readonly tabs: Tabs;
  readonly host: ThreadHost;
  readonly port: Port;
  /** A time later than that of any other thread. */
  now(): number;
  /** The thread's record, or the replica's `failure`, may have changed. */
  onChange(replica: Replica): void;
}

export class Replica {
  readonly id: string;
  readonly copy: ThreadCopy;
  /** The thread while it is not the open one, which the chat holds. */
  #parked: ThreadSnapshot | undefined;
  readonly #lease: TabLease;
  #writeFailure: Failure | undefined;
  #readFailure: Failure | undefined;
  /** Only a mode or a model that was chosen here is written over another tab's choice. */
  #hasChosen = false;
  /** The thread's `failure` as last seen, for the same reason. */
  #runFailure: Failure | undefined;
  #storedSelection: string | undefined;
  #watch: AbortController | undefined;
  #chain: Promise<unknown> = Promise.resolve();
  #nextSave: Promise<boolean> | undefined;

  constructor(
    private readonly context: ReplicaContext,
    known: { id: string } | ThreadRecord,
  ) {
    this.id = known.id;
    this.copy = new ThreadCopy(context.storage, context.chatId, known);
    this.#lease = new TabLease(context.tabs, known.id);
    this.fill({ tree: treeOf([]), queue: [] });
  }

  /** Gives a thread that is not open its messages. */
  fill({ tree, queue }: Pick<ThreadSnapshot, "tree" | "queue">): void {
    this.#parked = { tree, queue, head: tree.path.at(-1)?.id, selection: {} };
    this.copy.rebase(this.copy.base);
  }

  /** Why the last write or read failed. */
  get failure(): Failure | undefined {
    return this.#writeFailure ?? this.#readFailure;
  }

  get snapshot(): ThreadSnapshot {
    return this.#parked ?? this.context.host.snapshot();
  }

  /** Whether this tab has nothing that storage lacks. */
  get isSettled(): boolean {
    const { copy } = this;
    const isMarked = this.#lease.markOver(copy.stored.run) !== copy.stored.run;
    return !!copy.stored.deleted || !(this.#lease.id ?? (isMarked || copy.isDirty(this.snapshot)));
  }

  /** Hands the thread to the chat. With `isInChat`, the chat has it already. */
  open(isInChat = false): void {
    const { selection } = this.context.host.snapshot();
    // A goal belongs to the thread that it was set in.
    const content = { ...this.snapshot, selection: { ...selection, goal: undefined } };
    this.#parked = this.#storedSelection = undefined;
    // A new thread goes on with what was chosen before it.
    this.#hasChosen = this.copy.stored.revision === 0;
    if (!isInChat) this.#report(content, { openedId: this.id });
  }

  commit(operation: Operation, changed: Changed): void {
    this.#hasChosen ||= operation.op === "select";
    this.copy.commit(changed);
  }

  /** Takes the thread back from the chat. */
  park(): void {
    this.#noteFields();
    this.#parked = { ...this.snapshot, replies: [] };
    this.#follow();
  }

  /** Resolves to whether everything is now stored. Calls that come together share one write. */
  save(): Promise<boolean> {
    return (this.#nextSave ??= this.#inOrder(async () => {
      this.#nextSave = undefined;
      while (!(await this.#write(this.snapshot))) await this.#catchUp();
    }).then((isDone) => isDone && !this.copy.stored.deleted));
  }

  /** Takes in what others wrote. `wasFree` says that the lock of the run it follows came free. */
  sync(wasFree = false): Promise<boolean> {
    return this.#inOrder(async () => {
      try {
        await this.#merge(await this.#read(wasFree));
      } catch (error) {
        this.#readFailure = storageFailure(error);
        // The chat must not wait for a run that is over. A later read brings its end.
        if (wasFree) this.#lease.otherRun = undefined;
        if (wasFree) await this.#merge(undefined);
      }
    }).then(() => !this.#readFailure);
  }

  /** Tries again what failed. */
  async retry(): Promise<boolean> {
    if (this.#readFailure) await this.sync(true);
    return this.save();
  }

  /** Another tab has said that it is still running the thread. */
  markAlive(): void {
    void this.#inOrder(async () => {
      if (this.#lease.markAlive(this.copy.stored.run)) await this.#merge(await this.#read());
    });
  }

  /** The write that marks the thread also checks its revision, so the run starts on all that is stored. */
  acquire({ kind, signal, grant }: LeaseRequest): Promise<boolean> {
    return this.#inOrder(async () => {
      const lease = this.#lease;
      const isWanted = (): boolean => !signal.aborted && !this.copy.stored.deleted;
      if (!isWanted()) return;
      if (!(await lease.take(kind === "replace", signal))) return this.#report(this.snapshot);
      // Without locks, rival messages become siblings. But a call must never be taken up twice.
      const isChecked = kind === "resume" || (kind === "append" && this.context.tabs.hasLocks);
      try {
        while (isChecked && isWanted()) {
          const { snapshot, changed } = this.context.host.proposal();
          if (await this.#write(snapshot, changed)) break;
          await this.#catchUp();
        }
      } finally {
        // While the storage fails, the chat goes on in memory.
        lease.isInUse = isWanted();
        if (lease.isInUse) grant();
        // A save may come before the release, and its mark would cut off the run that won.
        else lease.id = undefined;
      }
    });
  }

  /** Makes the run's last save, and then lets go of the lock. */
  release(isDetached: boolean): Promise<boolean> {
    return this.#inOrder(async () => {
      const release = this.#lease.end(isDetached);
      try {
        // The run kept its branch whatever others wrote. Now the last to write decides.
        if (release) this.copy.base.head = this.copy.stored.head;
        while (!(await this.#write(this.snapshot))) await this.#catchUp();
      } finally {
        await release?.();
      }
    });
  }

  #inOrder(task: () => Promise<void>): Promise<boolean> {
    const { context } = this;
    const done = this.#chain.then(task).then(
      () => true,
      (error: unknown) => ((this.#writeFailure = storageFailure(error)), false),
    );
    this.#chain = done.then(() => context.onChange(this));
    return context.host.track(this.#chain.then(() => done));
  }

  /** Resolves to `false` if another tab wrote first. */
  async #write(snapshot: ThreadSnapshot, proposed?: Changed): Promise<boolean> {
    const { copy, context } = this;
    this.#noteFields(snapshot);
    const stored = copy.stored.run;
    const run = this.#lease.markOver(stored);
    // Without locks two runs can overlap, and would otherwise take the mark from each other for ever.
    const isMarking =
      run !== stored && (!this.#lease.isInUse || !stored || this.#lease.isOwn(stored));
    const outcome = await copy.write(snapshot, {
      run,
      isMarking,
      proposed,
      now: () => context.now(),
    });
    if (outcome === "conflict") return false;
    this.#writeFailure = undefined;
    if (outcome === "written") context.tabs.post({ type: "saved", thread: copy.stored });
    return true;
  }

  /** Reads what made a write fail. If nothing did, trying again would go on for ever. */
  async #catchUp(): Promise<void> {
    const before = this.copy.revision;
    const found = await this.#read();
    if ((found?.thread.revision ?? 0) !== before) return this.#merge(found);
    if (!found) throw fatal("storage", "The storage refused to create a thread.");
    throw fatal("storage", "The storage refused a write, though nothing else had written.");
  }

  async #read(wasFree = false): Promise<StoredThread | undefined> {
    const onWipe = (): void => {
      this.#writeFailure = storageFailure(new Error("The database was deleted."));
      this.context.onChange(this);
    };
    for (;;) {
      const found = await this.copy.fetch(onWipe);
      if (await this.#lease.observe(found?.thread.run, wasFree)) {
        this.#readFailure = undefined;
        return found;
      }
    }
  }

  async #merge(found: StoredThread | undefined): Promise<void> {
    const { copy, context } = this;
    const { run } = found?.thread ?? copy.stored;
    const isDead = run && !this.#lease.isOwn(run) ? "dead" : "none";
    this.#noteFields();
    const theirs = copy.absorb(found, this.#lease.otherRun === undefined ? isDead : "live");
    if (copy.stored.deleted) return void (this.#parked || (await context.host.stopRun()));
    // Two runs cannot write one message, and the other has written first.
    if (clashes(copy.base, this.snapshot, theirs)) await context.host.stopRun();

    const ours = this.snapshot;
    const { hasLostReplies, ...content } = merge(copy.base, ours, theirs, randomId);
    const head = ours.isRunning ? ours.head : content.tree.path.at(-1)?.id;
    // The head is not saved if only a live run, or the loss of the stored head, made it differ.
    const isUnmoved = ours.head === copy.base.head;
    const countsAsSaved = isUnmoved && (ours.isRunning || !theirs.messages.has(theirs.head ?? ""));
    copy.rebase({ ...theirs, head: countsAsSaved ? head : theirs.head });
    if (this.#parked) this.#parked = { ...ours, ...content, head };
    else this.#report({ ...ours, ...content }, { hasLostReplies });
  }

  #report({ tree, queue, selection }: ThreadSnapshot, extras: object = {}): void {
    if (this.#parked) return;
    const { record, stored } = this.copy;
    const { host, port } = this.context;
    if (keyOf(record) !== this.#storedSelection && stored.revision > 0) {
      selection = restoreSelection(record, selection, port);
      this.#hasChosen = false;
    }
    this.#storedSelection = keyOf(record);
    const { otherRun } = this.#lease;
    const hasOrphanRun = !this.#lease.id && this.#lease.claimOrphan(stored.run);
    if (!isSameJson(record.failure, storedFailure(this.#runFailure)))
      this.#runFailure = record.failure;
    const failure = this.#runFailure;
    host.report({ tree, queue, selection, failure, otherRun, hasOrphanRun, ...extras });
    this.#follow();
  }

  /** Puts in the thread's record what this tab has changed besides messages. */
  #noteFields({ selection, failure }: ThreadSnapshot = this.snapshot): void {
    if (this.#parked) return;
    if (failure !== this.#runFailure) this.copy.edit({ failure: storedFailure(failure) });
    this.#runFailure = failure;
    if (!this.#hasChosen) return;
    this.#hasChosen = false;
    this.copy.edit(storedSelection(selection, this.context.port));
    this.#storedSelection = keyOf(this.copy.record);
  }

  /** Watches the lock of another tab's run, since a tab that dies sends no word. */
  #follow(): void {
    if (this.#parked || this.#lease.otherRun === undefined) {
      this.#watch?.abort();
      this.#watch = undefined;
    } else if (!this.#watch) {
      const { signal } = (this.#watch = new AbortController());
      void this.context.tabs.whenFree(this.id, signal).then(() => {
        if (signal.aborted) return;
        this.#watch = undefined;
        void this.sync(true);
      });
    }
  }
}
