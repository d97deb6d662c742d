// How long a task rests when it cannot go on for now.

import type { TaskRecord } from "../../shim/run/task.js";

/** Each later rest is twice as long. */
const FIRST_REST_MS = 1_000;
/** These add up to three days for an agent that cannot be started, and nine hours for an outage. */
const MAX_RESTS = { start: 18, outage: 15 };

/** Gives nothing once the task has rested too often in a row, and is to fail. */
export function nextRest(
  { rest }: Pick<TaskRecord, "rest">,
  now: number,
  cause: keyof typeof MAX_RESTS,
): TaskRecord["rest"] {
  const count = (rest?.count ?? 0) + 1;
  if (count > MAX_RESTS[cause]) return undefined;
  const until = now + FIRST_REST_MS * 2 ** (count - 1);
  return cause === "outage" ? { count, until, isOutage: true } : { count, until };
}
