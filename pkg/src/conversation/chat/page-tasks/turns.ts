// Begins the turns of one thread that no person asks for: one for tasks' results, and its retries.

import { LONGEST_TIMER_MS } from "../../../shim/http/deadline.js";
import { type Message, notesOf } from "../../../shim/message.js";
import { randomId } from "../../../shim/random.js";
import type { RunRequest } from "../../../shim/run/active-run.js";
import type { Rest, TaskRecord } from "../../../shim/run/task.js";
import { nextRest } from "../../tasks/rests.js";
import { hasUnansweredResult, tasksToWakeFor } from "../../tasks/selectors.js";
import { senderOf } from "../machine/selectors.js";
import type { Intent } from "../machine/state.js";
import type { Runtime } from "../runtime.js";

type Resumption = Omit<Intent & { type: "resume" }, "type" | "options">;

const RETRY: Partial<RunRequest> = { isRetry: true };

export class ResultTurns {
  /** Names the last turn that this page began for results. */
  #lastWake: string | undefined;
  /** Of the turn whose reply, or else last message, has the id `headId`. */
  #tries: { headId: string; rest: Rest | undefined; isResting: boolean } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly onDue: () => void,
  ) {}

  /** Call it while the thread is open and has no run. */
  attend(tasks: readonly TaskRecord[]): void {
    const { runtime } = this;
    const { tree, queue, heldBy } = runtime.state.thread;
    const { path } = tree;
    const last = path.at(-1);
    if (!last) return;
    // A person's message must not wait for the retries of a turn that they did not ask for.
    const id = queue[0]?.message.id ?? "";
    if (heldBy === "error" && senderOf(runtime.state, id) && isCutTurn(path, "error"))
      return void runtime.activity.track(runtime.command({ type: "sendQueued", id }));
    const ids = tasksToWakeFor(path, tasks).map(({ id }) => id);
    // A turn that failed before it had read them would otherwise be begun again for ever.
    const wake = JSON.stringify([last.id, ids]);
    if (ids.length > 0 && wake !== this.#lastWake) {
      this.#lastWake = wake;
      return this.#begin({ when: "woken", after: last });
    }
    if (ids.length > 0) {
      if (this.#hasRested(last, false)) this.#begin({ when: "woken", after: last }, RETRY);
    } else if (hasUnansweredResult(path) && this.#hasRested(last, isCutTurn(path, "interrupted"))) {
      const { usage } = notesOf(last);
      const earlier = { countsResumed: true, earlierUsage: usage };
      this.#begin({ when: "cut-off", spareId: randomId() }, { ...RETRY, ...earlier });
    }
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  /** Starts a rest if the turn's failure may pass, and returns whether one is over. */
  #hasRested({ id: headId }: Message, wasInterrupted: boolean): boolean {
    const { port, state } = this.runtime;
    const { failure } = state.thread;
    if (this.#tries?.headId !== headId) this.#tries = { headId, rest: undefined, isResting: false };
    const tries = this.#tries;
    if (!tries.isResting) {
      if (failure ? !failure.retryable || port.retry === false : !wasInterrupted) return false;
      const rest = nextRest(tries.rest, Date.now(), "outage", failure?.retryAfterMs);
      if (!rest) return false;
      Object.assign(tries, { rest, isResting: true });
    }
    const leftMs = (tries.rest as Rest).until - Date.now();
    clearTimeout(this.#timer);
    if (leftMs > 0) this.#timer = setTimeout(this.onDue, Math.min(leftMs, LONGEST_TIMER_MS));
    tries.isResting = leftMs > 0;
    return !tries.isResting;
  }

  #begin(resumption: Resumption, options?: Partial<RunRequest>): void {
    const { runtime } = this;
    void runtime.activity.track(runtime.command({ type: "resume", ...resumption, options }));
  }
}

/** Whether the branch ends with a reply that follows no message of a person's, and that this cut off. */
function isCutTurn(path: readonly Message[], reason: "error" | "interrupted"): boolean {
  return path.at(-2)?.role === "assistant" && notesOf(path.at(-1)).reason === reason;
}
