// What a page shows of a server's thread: the confirmed thread, with its pending operations applied.

import type { Unsent } from "../../../shim/run/state.js";
import { apply } from "../../thread/apply.js";
import { messagesIn } from "../../thread/protocol.js";
import type { Queued, ThreadRequest, ThreadState } from "../../thread/state.js";
import type { OutboxEntry } from "./outbox.js";
import type { OutboxRecord } from "./outbox-store.js";

export interface OptimisticThread {
  thread: ThreadState;
  /** The operations that cannot apply as yet, such as an edit that waits for a run to stop. */
  blocked: OutboxEntry[];
}

export function withPending(
  confirmed: ThreadState,
  pending: readonly OutboxEntry[],
): OptimisticThread {
  let thread = confirmed;
  const blocked: OutboxEntry[] = [];
  for (const entry of pending) {
    const { id, request } = entry.record;
    // A run that has yet to begin is over as soon as it is stopped. Only the server ends a live one.
    const isStopped = thread.run?.stopping && thread.run.requestId !== confirmed.run?.requestId;
    try {
      if (isStopped) thread = apply(thread, { op: "finish", status: "aborted" }).thread;
      thread = apply(thread, { ...request, id }).thread;
    } catch {
      blocked.push(entry);
    }
  }
  return { thread, blocked };
}

/** A refused message stays in its thread or, if the user may never open that, in whichever is open. */
export function isRefusedIn(
  threadId: string,
  { refusal, isFirst, isUnsure, ...record }: OutboxRecord,
): boolean {
  if (!refusal) return false;
  return record.threadId === threadId || !!isFirst || !!isUnsure || refusal.status === 404;
}

export function queuedOf(entries: readonly OutboxEntry[]): Queued[] {
  return entries.flatMap(({ record }) =>
    messagesIn(record.request).map((message) => ({ message })),
  );
}

export function unsentOf({ id, request, refusal }: OutboxRecord): Unsent {
  const [message] = messagesIn(request);
  return {
    id,
    type: message ? "message" : typeOf(request),
    ...(message && { message }),
    ...(refusal && { refusal }),
  };
}

export function hasReplies(request: ThreadRequest): boolean {
  return "replies" in request && !!request.replies?.length;
}

function typeOf(request: ThreadRequest): Unsent["type"] {
  if (request.op === "stop" || request.op === "rename") return request.op;
  return hasReplies(request) ? "answer" : "change";
}
