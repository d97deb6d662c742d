import type { Failure } from "../../generated/types.js";
import type { Withdraw } from "../chat/keeper.js";
import type { Runner } from "../chat/runner.js";
import { fatal } from "../error.js";
import { type Message, notesOf } from "../message.js";
import { randomId } from "../random.js";
import type { Turn } from "../run/turn.js";
import { storageFailure } from "./failure.js";
import type { Follower, Following, Peers } from "./peers.js";
import type { Replica } from "./replica.js";
import { isPlainSend, replayReplies, resend } from "./retry.js";
import type { StoredThread } from "./types.js";
import { View } from "./view.js";

export interface SessionHost {
  runner: Runner;
  tabs: Peers;
  /** A time later than that of any other thread. */
  now(): number;
  /** The thread's record, or the session's `failure`, may have changed. */
  onChange(session: Session): void;
}

interface Reading {
  found: StoredThread | undefined;
  /** Another tab is running the thread. */
  isLive: boolean;
  keepsHead?: boolean;
}

/** One thread, open in this tab. Its reads and writes happen one after another. */
export class Session implements Follower {
  readonly id: string;
  /** Why the last read or write failed. */
  failure: Failure | undefined;
  elsewhere: Following | undefined;
  /** The run goes on in a backend, so the thread stays marked as running. */
  isDetached = false;
  #view: View | undefined;
  /** Held from a run's admission until its last save. */
  #claim: { id: string; release(): unknown } | undefined;
  #admitted: Turn | undefined;
  /** The runs of other tabs that were last found to be going, and to have died. */
  #liveRun: string | undefined;
  #deadRun: string | undefined;
  #reattachedRun: string | undefined;
  /** The unsaved message that `updatedAt` was last set for. */
  #datedId: string | undefined;
  #chain: Promise<unknown> = Promise.resolve();
  #nextSave: Promise<boolean> | undefined;

  constructor(
    readonly host: SessionHost,
    readonly replica: Replica,
  ) {
    this.id = replica.record.id;
  }

  get isShown(): boolean {
    return !!this.#view;
  }

  /** Puts the thread on show. */
  show(): void {
    const { runner } = this.host;
    const view = (this.#view = new View(runner, this.replica));
    this.#admitted = runner.turn;
    this.isDetached = false;
    runner.store.subscribers.batch(() => {
      if (runner.store.tree === this.replica.tree) view.capture();
      view.enter();
      view.present();
      if (this.#liveRun) this.#follow();
    });
    this.#reattach();
  }

  /** Queues the messages that were on their way when the chat began to leave the thread. */
  shelve(): void {
    this.#view?.shelve();
  }

  hide(): void {
    this.#view?.capture();
    this.#view = undefined;
    this.elsewhere?.end();
  }

  /** Resolves to whether everything is now stored. Calls that come together share one write. */
  save(): Promise<boolean> {
    return (this.#nextSave ??= this.#inOrder(async () => {
      this.#nextSave = undefined;
      if (this.#awaitsAdmission) return false;
      const ended = this.#turn ? undefined : this.#claim;
      if (ended) this.#claim = undefined;
      try {
        const isMarked = ended && this.replica.record.run === ended.id;
        if (isMarked && !this.isDetached) this.replica.edit({ run: undefined });
        await this.#push(!!ended);
      } finally {
        await ended?.release();
      }
      return !this.#awaitsAdmission && !this.replica.record.deleted;
    }));
  }

  /** Takes in what other tabs wrote. `isOver` says that the run which it followed has let go. */
  sync(isOver = false): Promise<boolean> {
    return this.#inOrder(async () => {
      await this.#absorb(await this.#read(isOver));
      return true;
    });
  }

  /** Where there are no locks, a run that was too slow to answer has been taken for dead. */
  revive(): void {
    const check = async (): Promise<boolean> => {
      const { run } = this.replica.record;
      if (!run || run !== this.#deadRun) return true;
      [this.#liveRun, this.#deadRun] = [run, undefined];
      await this.#absorb(await this.#read());
      return true;
    };
    void this.#inOrder(check);
  }

  /**
   * Takes the lock, and marks the thread as running. That write checks the revision, so it also
   * finds out whether the run was asked for on a thread that has since moved on.
   */
  async admit(turn: Turn, before: Message[], withdraw: Withdraw): Promise<void> {
    const { runner, tabs } = this.host;
    const isResume = turn.request.trigger === "resume";
    // Edits and regenerations make a sibling whatever others do.
    const canRetry = isResume || isPlainSend(runner, turn);
    const retry = (catchUp: () => void): void => {
      runner.store.subscribers.batch(() => {
        const last = runner.store.getState().messages.at(-1);
        let settle!: (outcome: Promise<void>) => void;
        withdraw(new Promise((resolve) => (settle = resolve)));
        if (isResume) runner.replies = [...(turn.request.replies ?? [])];
        else runner.store.show(before, "delete");
        runner.store.display.update({ status: "ready" });
        this.#view?.capture();
        for (const name of ["head", "run", "title"] as const) this.replica.revert(name);
        catchUp();
        settle(isResume ? replayReplies(runner, turn.request, last) : resend(runner, turn.request));
      });
    };

    if (this.#claim) return void (this.#admitted = turn);
    await this.#inOrder(async () => {
      let release = await tabs.lock(this.id, { ifAvailable: true });
      if (!release && !turn.result) {
        if (canRetry) return (retry(() => this.#follow()), true);
        release = await tabs.seize?.(this.id, turn.signal);
      }
      if (!release || turn.result) return (release?.(), true);

      this.#claim = { id: randomId(), release };
      this.#admitted = turn;
      this.replica.edit({ run: this.#claim.id });
      // Without locks, rival messages become siblings. But a call must never be taken up twice.
      if (!canRetry || !(isResume || tabs.hasLocks)) return (await this.#push(), true);
      if (await this.#write()) return true;
      const reading = await this.#readRival();
      const isWithdrawn = !turn.result && !!reading.found;
      if (!isWithdrawn) return (await this.#absorb(reading), await this.#push(), true);
      this.#claim = undefined;
      await release();
      if (turn.result) await this.#absorb(reading);
      else retry(() => this.#merge(reading));
      return true;
    });
  }

  get #turn(): Turn | undefined {
    return this.#view && this.host.runner.turn;
  }

  /** What is on show may yet be taken back, so it is neither saved nor merged with. */
  get #awaitsAdmission(): boolean {
    return !!this.#turn && this.#turn !== this.#admitted && !this.#claim;
  }

  #inOrder(task: () => Promise<boolean>): Promise<boolean> {
    const done = this.#chain.then(task).catch((error: unknown) => {
      this.failure = storageFailure(error);
      return false;
    });
    this.#chain = done.then(() => this.host.onChange(this));
    return this.host.runner.track(this.#chain.then(() => done));
  }

  /** With `keepsHead`, a rival's write does not move the display to the rival's branch. */
  async #push(keepsHead = false): Promise<void> {
    while (!this.#awaitsAdmission) {
      if (await this.#write()) return;
      await this.#absorb({ ...(await this.#readRival()), keepsHead });
    }
  }

  /** Reads what made a write fail. If nothing did, trying again would go on for ever. */
  async #readRival(): Promise<Reading> {
    const { revision } = this.replica.record;
    const reading = await this.#read();
    if (this.replica.wasWiped) return reading;
    if (!reading.found) throw fatal("storage", "The storage refused to create a thread.");
    if (reading.found.thread.revision !== revision) return reading;
    throw fatal("storage", "The storage refused a write, though nothing else had written.");
  }

  /** Resolves to `false` if another tab wrote first. */
  async #write(): Promise<boolean> {
    const { replica, host } = this;
    this.#view?.capture();
    const isNew = (id: string): boolean => replica.tree.nodes.has(id) && !replica.isSaved(id);
    const newest = replica.changedIds().findLast(isNew);
    // Another attempt at the same save is no news.
    if (newest && newest !== this.#datedId) replica.edit({ updatedAt: host.now() });
    this.#datedId = newest;
    if (replica.isDirty) {
      if (!(await replica.push())) return false;
      host.tabs.saved?.(replica.record);
    }
    this.failure = undefined;
    return true;
  }

  /** A run counts as dead only if it is still marked in a read made after its lock was free. */
  async #read(isOver = false): Promise<Reading> {
    const { tabs } = this.host;
    for (;;) {
      const found = await this.replica.fetch();
      const run = found?.thread.run;
      if (!run || run === this.#deadRun || this.#claim) {
        return { found, isLive: false };
      }
      if ((run === this.#liveRun && !isOver) || (await tabs.isRunning?.(this.id)))
        return { found, isLive: true };
      this.#deadRun = run;
    }
  }

  async #absorb(reading: Reading): Promise<void> {
    const { replica } = this;
    if (replica.wasWiped) {
      replica.wasWiped = false;
      this.failure = storageFailure(new Error("The database was deleted."));
      this.host.onChange(this);
    } else if (!replica.isDirty) {
      this.failure = undefined;
    }
    const turn = this.#turn;
    if (turn && reading.found && !this.#awaitsAdmission) {
      this.#view?.capture();
      const news = replica.decode(reading.found);
      // Two runs cannot write one message, and the other has written first.
      if (news.thread.deleted || replica.clashes(news, turn.messageId)) {
        turn.abort();
        await turn.done;
      }
    }
    if (!this.#awaitsAdmission) this.#merge(reading);
  }

  #merge({ found, isLive, keepsHead }: Reading): void {
    const { replica } = this;
    const { runner } = this.host;
    const view = this.#view;
    const wasLive = !!this.#liveRun;
    this.#liveRun = isLive ? found?.thread.run : undefined;
    view?.capture();
    const answered = view && runner.replies.length > 0 ? replica.record.head : undefined;
    const hasYielded = found && replica.merge(replica.decode(found), answered);
    if (!this.#turn || !replica.tree.nodes.has(this.#turn.messageId)) replica.recover(isLive);
    if (!view || replica.record.deleted) return;

    runner.store.subscribers.batch(() => {
      view.present(keepsHead);
      if (runner.turn) return;
      if (isLive) this.#follow();
      else this.elsewhere?.end();
      if (hasYielded) void replayReplies(runner, {});
      if (wasLive && !isLive && wasCutOff(runner.store.getState().messages)) runner.queue.hold();
    });
    this.#reattach();
    // A message that is being sent again has first claim.
    queueMicrotask(() => this.#view && runner.sendNext());
  }

  /** A backend may still be writing the reply that a closed page was reading. */
  #reattach(): void {
    const { runner } = this.host;
    const { run } = this.replica.record;
    const isOrphan = run && run === this.#deadRun && run !== this.#reattachedRun;
    if (!isOrphan || !runner.port.reattaches || runner.turn) return;
    this.#reattachedRun = run;
    void runner.resume({ rejoin: true });
  }

  #follow(): void {
    this.host.tabs.follow?.(this);
  }
}

function wasCutOff(messages: Message[]): boolean {
  const last = messages.at(-1);
  return last?.role === "user" || /^(aborted|error|interrupted)$/.test(notesOf(last).reason ?? "");
}
