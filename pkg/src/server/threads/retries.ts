// A turn that no page asked for has nobody to press Retry, so the thread notes when to do that.

import { isHidden } from "../../conversation/thread/actors.js";
import { randomId } from "../../shim/random.js";
import { requestOf } from "./agents.js";
import type { ThreadChange } from "./change.js";
import { type EarlierTries, isRetryDue, type RunRecord } from "./format.js";

/** Call it once the run has been finished. */
export function noteRetry(
  { data }: ThreadChange,
  { requestId, messageId, isForResults, firstMaxCost }: RunRecord,
  tries: EarlierTries,
): void {
  const run = { requestId, messageId, isForResults, firstMaxCost };
  data.retry = { ...run, head: data.head, tries };
}

/**
 * Call it after a page's operation. A page cannot see the hidden messages that wait for a retry, so
 * if it has left their branch, they are sent again on the new one.
 */
export function carryOverHidden(change: ThreadChange): void {
  const { thread } = change;
  const { retry } = thread.data;
  if (!retry) return;
  const { path } = thread.state.tree;
  const lastAnswer = path.findLastIndex(
    ({ role, status }) => role === "assistant" && status !== "incomplete",
  );
  const keptIds = new Set(change.state.tree.path.map(({ id }) => id));
  const left = path.slice(lastAnswer + 1).filter((one) => isHidden(one) && !keptIds.has(one.id));
  for (const message of left)
    change.apply({ op: "deliver", id: randomId(), message: { ...message, id: randomId() } });
  if (left.length > 0) change.keepRequest(requestOf(thread, retry.requestId));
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
