// A turn that no page asked for has nobody to press Retry, so the thread notes when to do that.

import type { Failure } from "../../../generated/types.js";
import { restAfter } from "../../conversation/tasks/rests.js";
import { randomId } from "../../shim/random.js";
import { requestOf } from "./agents.js";
import type { ThreadChange } from "./change.js";
import { type EarlierTries, isRetryDue, type RunRecord } from "./format.js";

/** Call it once the run has been finished. Nothing is noted if the failure is not waited out. */
export function noteRetry(
  { data, now }: ThreadChange,
  { requestId, messageId, isForResults, firstMaxCost, tries }: RunRecord,
  failure: Failure,
  work: Omit<EarlierTries, "rest">,
): void {
  const rest = restAfter(failure, tries?.rest.count ?? 0, now);
  if (!rest || data.isHandedOff) return;
  const run = { requestId, messageId, isForResults, firstMaxCost };
  data.retry = { ...run, head: data.head, tries: { ...work, rest } };
}

/**
 * Call it before a page changes the branch. It cannot see the hidden messages that wait for a retry,
 * so they go along. One that has a reply stays, since that may have run tools.
 */
export function takeHiddenAlong(change: ThreadChange): void {
  const { thread, data } = change;
  const request = data.retry && requestOf(thread, data.retry.requestId);
  if (request?.isFromServer && change.apply({ op: "requeueHidden", requestId: randomId() }))
    change.keepRequest(request);
}

/** Makes a failed turn due now, and returns whether there is one. */
export function endRest({ data, now }: ThreadChange): boolean {
  if (data.retry) data.retry.tries.rest.until = now;
  return !!data.retry;
}

/** Goes on with the failed turn if its time has come, and returns whether it has. */
export function beginRetry(change: ThreadChange): boolean {
  const { data, thread } = change;
  const { retry } = data;
  if (!retry || !isRetryDue(data, change.now)) return false;
  const { head = "", isForResults, firstMaxCost, tries } = retry;
  const id = randomId();
  data.retry = undefined;
  // A turn for results that wrote nothing has neither a reply nor a message to go on from.
  if (isForResults && head !== retry.messageId) change.apply({ op: "wake", requestId: id });
  else change.apply({ op: "resume", id, messageId: head, spareId: randomId() });
  if (data.run) Object.assign(data.run, { isForResults, firstMaxCost, tries });
  change.keepRequest(requestOf(thread, retry.requestId));
  return true;
}
