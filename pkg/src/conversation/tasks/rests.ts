// When work that nobody watches is tried again. A run's core decides that, and notes it on the
// failure. An agent that could not be started has had no core, so its times are set here.

import type { Failure } from "../../../generated/types.js";
import type { Rest } from "../../shim/run/task.js";

/** Each later rest is twice as long, and all of them add up to three days. */
const FIRST_REST_MS = 1_000;
const MAX_RESTS = 18;

/** Gives nothing if the work is to fail. */
export function restAfter(failure: Failure, last: Rest | undefined, now: number): Rest | undefined {
  const { restMs, retryable, retryAfterMs } = failure;
  if (restMs === undefined) return retryable ? restBeforeStart(last, now, retryAfterMs) : undefined;
  return restMs === null ? undefined : { count: (last?.count ?? 0) + 1, until: now + restMs };
}

/** Gives nothing once the work has rested too often in a row. */
export function restBeforeStart(
  last: Rest | undefined,
  now: number,
  askedMs = 0,
): Rest | undefined {
  const count = (last?.count ?? 0) + 1;
  if (count > MAX_RESTS) return undefined;
  return { count, until: now + Math.max(FIRST_REST_MS * 2 ** (count - 1), askedMs) };
}
