// The right to run a thread: a lock between tabs, and a mark in the thread's record.

import { randomId } from "../../shim/random.js";
import type { Release, Tabs } from "./types.js";

export class TabLease {
  /** The mark of this tab's run, from the lock until the run's last save. */
  id: string | undefined;
  /** A run has begun under it. */
  isInUse = false;
  /** The mark of a run that another tab has going. `""` if only its lock has been seen. */
  otherRun: string | undefined;
  #deadRun: string | undefined;
  #claimedRun: string | undefined;
  #release: Release | undefined;
  readonly #owner = randomId();
  #count = 0;

  constructor(
    private readonly tabs: Tabs,
    private readonly threadId: string,
  ) {}

  /** With `seizes`, stops the run that holds the lock and waits for it. */
  async take(seizes: boolean, signal: AbortSignal): Promise<boolean> {
    const { tabs, threadId } = this;
    let release = await tabs.lock(threadId, { ifAvailable: true });
    if (!release && seizes && !signal.aborted) {
      tabs.post({ type: "stop", threadId });
      release = await tabs.lock(threadId, { signal });
    }
    this.otherRun = release ? undefined : (this.otherRun ?? "");
    if (!release) return false;
    this.#release = release;
    this.id = `${this.#owner}.${++this.#count}`;
    return true;
  }

  /** Returns the lock's release. A backend goes on with a detached run, so its mark stays. */
  end(isDetached: boolean): Release | undefined {
    const release = this.#release;
    if (isDetached) this.#deadRun = this.id;
    this.id = this.#release = undefined;
    this.isInUse = false;
    return release;
  }

  /** What the thread's `run` should be, given what is stored. */
  markOver(stored: string | undefined): string | undefined {
    return this.id ?? (this.isOwn(stored) && stored !== this.#deadRun ? undefined : stored);
  }

  isOwn(run: string | undefined): boolean {
    return !!run?.startsWith(this.#owner);
  }

  /**
   * Works out `otherRun` from a stored mark. A run counts as dead only if it is still marked in a
   * read made after its lock was free, so this resolves to `false` to ask for another read.
   */
  async observe(run: string | undefined, wasFree: boolean): Promise<boolean> {
    const isOurTurn = this.isInUse || (this.id && this.tabs.hasLocks);
    const mayLive = run && run !== this.#deadRun && !this.isOwn(run) && !isOurTurn;
    const isKnown = run === this.otherRun && !wasFree;
    const isLive = mayLive && (isKnown || (await this.tabs.isRunning(this.threadId)));
    this.otherRun = isLive ? run : undefined;
    if (mayLive && !isLive) this.#deadRun = run;
    return !mayLive || !!isLive;
  }

  /** Where there are no locks, a run that was slow to answer has been taken for dead. */
  markAlive(run: string | undefined): boolean {
    if (!run || run !== this.#deadRun || this.isOwn(run)) return false;
    this.otherRun = run;
    this.#deadRun = undefined;
    return true;
  }

  /** Whether this is a dead run that nobody here has been told of yet. */
  claimOrphan(run: string | undefined): boolean {
    if (!run || run !== this.#deadRun || run === this.#claimedRun) return false;
    this.#claimedRun = run;
    return true;
  }
}
