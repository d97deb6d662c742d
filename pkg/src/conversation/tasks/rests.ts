// How long work that nobody watches rests when it cannot go on for now. The core says whether a
// failure may pass. The time is kept here, since the core may be what cannot be loaded.

import type { Rest } from "../../shim/run/task.js";

/** Each later rest is twice as long. */
const FIRST_REST_MS = 1_000;
/** These add up to three days for an agent that cannot be started, and nine hours for an outage. */
const MAX_RESTS = { start: 18, outage: 15 };

/** Gives nothing once the work has rested too often in a row, and is to fail. */
export function nextRest(
  last: Rest | undefined,
  now: number,
  cause: keyof typeof MAX_RESTS,
  askedMs = 0,
): Rest | undefined {
  const count = (last?.count ?? 0) + 1;
  if (count > MAX_RESTS[cause]) return undefined;
  const until = now + Math.max(FIRST_REST_MS * 2 ** (count - 1), askedMs);
  return cause === "outage" ? { count, until, isOutage: true } : { count, until };
}
