// When work that nobody watches is tried again. A run's core decides that, and notes it on the
// failure. An agent that could not be started has had no core, so its times are set here.

import type { Failure } from "../../../generated/types.js";
import type { Rest } from "../../shim/run/task.js";

/** Each later rest is twice as long, and all of them add up to three days. */
const FIRST_REST_MS = 1_000;
const MAX_RESTS = 18;

/** Gives nothing if the work, which has rested `rests` times in a row, is to fail. */
export function restAfter(failure: Failure, rests: number, now: number): Rest | undefined {
  const { restMs, retryable } = failure;
  if (restMs === undefined) return retryable ? restBeforeStart(failure, rests, now) : undefined;
  return restMs === null ? undefined : restOf(failure, rests, now, restMs);
}

/** Gives nothing once the work has rested too often in a row. */
export function restBeforeStart(
  failure: Failure | undefined,
  rests: number,
  now: number,
): Rest | undefined {
  const ms = Math.max(FIRST_REST_MS * 2 ** rests, failure?.retryAfterMs ?? 0);
  return rests < MAX_RESTS ? restOf(failure, rests, now, ms) : undefined;
}

/** In a page, a rest for want of a connection is over once there is a new one. */
export function endOf({ until, offlineAt = Infinity }: Rest, connectedAt: number): number {
  return offlineAt < connectedAt ? 0 : until;
}

function restOf(failure: Failure | undefined, rests: number, now: number, ms: number): Rest {
  const rest = { count: rests + 1, until: now + ms };
  return failure?.code === "network" ? { ...rest, offlineAt: now } : rest;
}
