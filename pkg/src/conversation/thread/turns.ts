// The operations that can begin a run.

import { check } from "../../shim/error.js";
import { allToolParts, type Message } from "../../shim/message.js";
import { callStateOf, hasUnsentAnswer, isOpen } from "../../shim/run/call-state.js";
import { withContinuation } from "../../shim/run/continuation.js";
import { applyReplies, pendingOf } from "../../shim/run/pending.js";
import type { Reply } from "../../shim/run/types.js";
import { busy, cancelPending, messageIn, putMessage, show } from "./changes.js";
import { enqueue, isPaused, queuedIn, unqueue } from "./queue.js";
import type { NextThread, OperationOf, RunState } from "./state.js";
import { hasChildren, headOf, leafBelow, pathTo } from "./tree.js";
import { keepVersion, losesText } from "./versions.js";

export function send(next: NextThread, operation: OperationOf<"send">): void {
  const { id, add, branch } = operation;
  // A sender that never heard the answer to its post sends the messages again.
  const added = add.filter((message) => !next.tree.nodes.has(message.id));
  if (added.length === 0 && add.length > 0) return;
  if (next.run && (branch || next.run.stopping)) throw busy();
  if (!branch && mustWait(next, operation)) {
    for (const [index, message] of added.entries()) {
      enqueue(next, { message, requestId: id && index > 0 ? `${id}.${index}` : id });
    }
    return;
  }

  const parentId = parentFor(next, operation);
  if (added.length === 0) {
    if (parentId !== operation.parentId) return;
    const isQuestion = parentId && messageIn(next, parentId).role !== "assistant";
    const isAnswerable = isQuestion || (parentId && hasChildren(next.tree, parentId));
    check(isAnswerable, "add", "at least one message, unless the parent is a user's");
  }
  const addedIds = added.map((message) => message.id);
  const queued = queuedIn(next, addedIds[0] ?? "");
  // Once one queued message is sent, the rest follow it.
  if (queued) next.heldBy = undefined;
  const requestId = queued?.requestId ?? id;
  const headBefore = headOf(next.tree);
  cancelPending(next);
  if (parentId !== headBefore) {
    show(next, pathTo(next.tree, parentId));
    cancelPending(next);
  }
  show(next, [...next.tree.path, ...added]);
  for (const addedId of addedIds) unqueue(next, addedId);
  begin(next, { requestId, headBefore, addedIds });
}

/** Takes the answers and, if nothing else waits, goes on from the message. */
export function resume(next: NextThread, operation: OperationOf<"resume">): void {
  const { id, messageId, replies = [], isForced, spareId } = operation;
  if (replies.length > 0) answer(next, { messageId, replies });
  if (next.run) return;
  const last = messageId ? messageIn(next, messageId) : undefined;
  const isEnd = messageId === next.retryId || isAtEnd(next, messageId);
  const goesOn = replies.length > 0 ? hasAnswers(last) && isUnfinished(last) : isUnfinished(last);
  if (!isForced && !(isEnd && goesOn)) return;

  const run: RunState = { requestId: id, headBefore: headOf(next.tree) };
  if (messageId !== run.headBefore) show(next, pathTo(next.tree, messageId));
  const continued = last && operation.continue ? withContinuation(last) : last;
  if (continued && continued !== last) {
    putMessage(next, continued);
  } else if (last && spareId && losesText(last)) {
    keepVersion(next, { ...last, id: spareId });
    run.earlierId = spareId;
  }
  begin(next, run);
}

/** The first answer to a call counts, and a later one changes nothing. */
export function answer(
  next: NextThread,
  { messageId, replies }: { messageId: string; replies: readonly Reply[] },
): void {
  const before = messageIn(next, messageId);
  // A page hears of a call before the run has paused for it.
  if (next.run && !replies.every((reply) => isAnswered(before, reply))) throw busy();
  if (next.run || !isAtEnd(next, messageId)) return;
  const [after = before] = applyReplies([before], replies);
  if (after !== before) putMessage(next, after);
}

/** Whether a run has something to do after this message. */
export function isUnfinished(last: Message | undefined): boolean {
  if (last?.role !== "assistant") return last?.role === "user";
  if (pendingOf(last).length > 0) return false;
  // A message from elsewhere has no status, but may end with results that the model has yet to read.
  if (last.status) return last.status !== "complete";
  return last.parts.at(-1)?.type !== "text" || hasAnswers(last);
}

function begin(next: NextThread, run: RunState): void {
  next.run = run;
  next.failure = next.retryId = undefined;
}

/** A new message overtakes the queue only if the user stopped that, or it waits for an answer. */
function mustWait(next: NextThread, { add, skipsQueue }: OperationOf<"send">): boolean {
  if (next.run) return true;
  if (skipsQueue || add.length === 0) return false;
  return next.queue.length > 0 && next.heldBy !== "stop" && !isPaused(next);
}

function parentFor(next: NextThread, { parentId, branch }: OperationOf<"send">): string {
  const { tree } = next;
  if (branch) return parentId && messageIn(next, parentId).id;
  // The sender's last message may have been blocked or left empty since.
  const isOnOtherBranch = tree.nodes.has(parentId) && !tree.path.some(({ id }) => id === parentId);
  return isOnOtherBranch ? leafBelow(tree, parentId) : headOf(tree);
}

function isAtEnd({ tree }: NextThread, id: string): boolean {
  return id === headOf(tree) || !hasChildren(tree, id);
}

function hasAnswers(message: Message | undefined): boolean {
  return allToolParts(message ? [message] : []).some((part) => hasUnsentAnswer(callStateOf(part)));
}

function isAnswered(message: Message, reply: Reply): boolean {
  const call = allToolParts([message]).find(({ toolCallId }) => toolCallId === reply.toolCallId);
  return (
    !!call && (!isOpen(call) || ("approved" in reply && call.approval?.approved !== undefined))
  );
}
