// Begins the turns of one thread that no person asks for: one for tasks' results, and its retries.

import { LONGEST_TIMER_MS } from "../../../shim/http/deadline.js";
import { type Message, notesOf } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import type { RunRequest } from "../../../shim/run/active-run.js";
import type { Rest, RunFailure, TaskRecord } from "../../../shim/run/task.js";
import { hasUnansweredResult } from "../../../shim/tasks/results.js";
import { endOf, restAfter, restBeforeStart } from "../../tasks/rests.js";
import { tasksToWakeFor } from "../../tasks/selectors.js";
import type { Intent } from "../machine/state.js";
import type { Runtime } from "../runtime.js";
import type { Page } from "./thread.js";

type Resumption = Omit<Intent & { type: "resume" }, "type" | "options">;

/** Of the turn whose reply, or else last message, has the id `headId`. */
interface Tries {
  headId: string;
  rest?: Rest;
  isResting?: boolean;
  /** The `retryAt` of the last failure that a rest was begun for. */
  retryAt?: number;
}

export class ResultTurns {
  /** Names the last turn that this page began for results. */
  #lastWake: string | undefined;
  #tries: Tries | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly page: Pick<Page, "connectedAt" | "changed">,
  ) {}

  /** Call it while the thread is open and has no run. */
  attend(tasks: readonly TaskRecord[]): void {
    const { tree, failure } = this.runtime.state.thread;
    const { path } = tree;
    const last = path.at(-1);
    if (!last) return;
    const isCutOff = hasUnansweredResult(path);
    // A turn that is to be tried again will read the newer results too.
    const ids = isCutOff && failure?.retryAt ? [] : tasksToWakeFor(path, tasks).map(({ id }) => id);
    const isUnread = ids.length > 0;
    // A turn that failed before it had read them would otherwise be begun again for ever.
    const wake = JSON.stringify([last.id, ids]);
    if (isUnread && wake !== this.#lastWake) {
      this.#lastWake = wake;
      return this.#begin({ when: "woken", after: last }, 0);
    }
    if (!isUnread && !isCutOff) return;
    const isInterrupted = !isUnread && notesOf(last).reason === "interrupted";
    const rest = this.#finishedRest(last, failure, isInterrupted);
    if (!rest) return;
    if (isUnread) return this.#begin({ when: "woken", after: last }, rest.count);
    const resumption = { when: "cut-off", retryAt: failure?.retryAt, spareId: randomId() } as const;
    this.#begin(resumption, rest.count, { countsResumed: true, earlierUsage: notesOf(last).usage });
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  /** Starts a rest if the turn is to be tried again, and gives it once it is over. */
  #finishedRest(
    { id: headId }: Message,
    failure: RunFailure | undefined,
    isInterrupted: boolean,
  ): Rest | undefined {
    if (this.#tries?.headId !== headId) this.#tries = { headId };
    const tries = this.#tries;
    const rest = restFor(tries, failure, isInterrupted);
    if (!rest) return undefined;
    const leftMs = endOf(rest, this.page.connectedAt) - Date.now();
    clearTimeout(this.#timer);
    if (leftMs > 0)
      this.#timer = setTimeout(() => this.page.changed(), Math.min(leftMs, LONGEST_TIMER_MS));
    this.#tries = { headId, rest, isResting: leftMs > 0, retryAt: failure?.retryAt };
    return leftMs > 0 ? undefined : rest;
  }

  #begin(resumption: Resumption, rests: number, earlier?: Partial<RunRequest>): void {
    const { runtime } = this;
    const options: Partial<RunRequest> = { ...earlier, unwatched: () => ({ rests }) };
    void runtime.activity.track(runtime.command({ type: "resume", ...resumption, options }));
  }
}

/** A failure that says when it is due may be another tab's or an earlier page's, and its time stands. */
function restFor(
  tries: Tries,
  failure: RunFailure | undefined,
  isInterrupted: boolean,
): Rest | undefined {
  if (failure?.retryAt && failure.restMs && failure.retryAt !== tries.retryAt)
    return restAfter(failure, failure.rests ?? 0, failure.retryAt - failure.restMs);
  if (tries.isResting) return tries.rest;
  const rests = tries.rest?.count ?? 0;
  if (failure) return restAfter(failure, rests, Date.now());
  return isInterrupted ? restBeforeStart(undefined, rests, Date.now()) : undefined;
}
