// Begins the turns of one thread that no person asks for: one for tasks' results, and its retries.

import type { Failure } from "../../../../generated/types.js";
import { LONGEST_TIMER_MS } from "../../../shim/http/deadline.js";
import { type Message, notesOf } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import type { RunRequest } from "../../../shim/run/active-run.js";
import type { Rest, TaskRecord } from "../../../shim/run/task.js";
import { hasUnansweredResult } from "../../../shim/tasks/results.js";
import { restAfter, restBeforeStart } from "../../tasks/rests.js";
import { tasksToWakeFor } from "../../tasks/selectors.js";
import type { Intent } from "../machine/state.js";
import type { Runtime } from "../runtime.js";

type Resumption = Omit<Intent & { type: "resume" }, "type" | "options">;

export class ResultTurns {
  /** Names the last turn that this page began for results. */
  #lastWake: string | undefined;
  /** Of the turn whose reply, or else last message, has the id `headId`. */
  #tries: { headId: string; rest: Rest | undefined; isResting: boolean } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** What the thread was opened with. Nothing says how long ago that was. */
  readonly #oldFailure: Failure | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly onDue: () => void,
  ) {
    this.#oldFailure = runtime.state.thread.failure;
  }

  /** Call it while the thread is open and has no run. */
  attend(tasks: readonly TaskRecord[]): void {
    const { path } = this.runtime.state.thread.tree;
    const last = path.at(-1);
    if (!last) return;
    const ids = tasksToWakeFor(path, tasks).map(({ id }) => id);
    // A turn that failed before it had read them would otherwise be begun again for ever.
    const wake = JSON.stringify([last.id, ids]);
    if (ids.length > 0 && wake !== this.#lastWake) {
      this.#lastWake = wake;
      return this.#begin({ when: "woken", after: last }, 0);
    }
    const isUnread = ids.length > 0;
    if (!isUnread && !hasUnansweredResult(path)) return;
    const rest = this.#finishedRest(last, !isUnread && wasInterrupted(path));
    if (!rest) return;
    if (isUnread) return this.#begin({ when: "woken", after: last }, rest.count);
    const earlier = { countsResumed: true, earlierUsage: notesOf(last).usage };
    this.#begin({ when: "cut-off", spareId: randomId() }, rest.count, earlier);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  /** Starts a rest if the turn is to be tried again, and gives it once it is over. */
  #finishedRest({ id: headId }: Message, isInterrupted: boolean): Rest | undefined {
    if (this.#tries?.headId !== headId) this.#tries = { headId, rest: undefined, isResting: false };
    const tries = this.#tries;
    const rest = tries.isResting ? tries.rest : this.#nextRest(tries.rest, isInterrupted);
    if (!rest) return undefined;
    const leftMs = rest.until - Date.now();
    clearTimeout(this.#timer);
    if (leftMs > 0) this.#timer = setTimeout(this.onDue, Math.min(leftMs, LONGEST_TIMER_MS));
    Object.assign(tries, { rest, isResting: leftMs > 0 });
    return leftMs > 0 ? undefined : rest;
  }

  #nextRest(last: Rest | undefined, isInterrupted: boolean): Rest | undefined {
    const { failure } = this.runtime.state.thread;
    const mayBeOver = failure ? failure === this.#oldFailure && !!failure.restMs : isInterrupted;
    if (mayBeOver) return restBeforeStart(last, Date.now());
    return failure && restAfter(failure, last, Date.now());
  }

  #begin(resumption: Resumption, rests: number, earlier?: Partial<RunRequest>): void {
    const { runtime } = this;
    const options: Partial<RunRequest> = {
      ...earlier,
      isRetry: rests > 0,
      unwatched: () => ({ rests }),
    };
    void runtime.activity.track(runtime.command({ type: "resume", ...resumption, options }));
  }
}

/** Whether the branch ends with a reply that follows no message of a person's, and whose page died. */
function wasInterrupted(path: readonly Message[]): boolean {
  return path.at(-2)?.role === "assistant" && notesOf(path.at(-1)).reason === "interrupted";
}
