// Answering a paused reply, and going on from one that is unfinished.

import { allToolParts, type Message, notesOf } from "../../shim/message.js";
import { callStateOf, hasUnsentAnswer, isOpen } from "../../shim/run/call-state.js";
import { withContinuation } from "../../shim/run/continuation.js";
import { applyReplies, pendingOf } from "../../shim/run/pending.js";
import type { Reply } from "../../shim/run/types.js";
import { busy, messageIn, putMessage, show } from "./changes.js";
import { begin } from "./send.js";
import type { NextThread, OperationOf, RunState } from "./state.js";
import { hasChildren, headOf, pathTo } from "./tree.js";
import { keepVersion, writtenIn } from "./versions.js";

/** Takes the answers and, if nothing else waits, goes on from the message. */
export function resume(next: NextThread, operation: OperationOf<"resume">): void {
  const { id, messageId, replies = [], isForced, spareId } = operation;
  if (replies.length > 0) answer(next, { messageId, replies });
  if (next.run || next.isHandedOff) return;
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

/** Resuming asks again for a step that was cut. After a reload, its answer is simply the reply. */
function losesText(message: Message): boolean {
  const { midStep, reason } = notesOf(message);
  return !!midStep && reason !== "interrupted" && writtenIn(message) !== "";
}

function isAtEnd({ tree }: NextThread, id: string): boolean {
  return id === headOf(tree) || !hasChildren(tree, id);
}

export function hasAnswers(message: Message | undefined): boolean {
  return allToolParts(message ? [message] : []).some((part) => hasUnsentAnswer(callStateOf(part)));
}

function isAnswered(message: Message, reply: Reply): boolean {
  const call = allToolParts([message]).find(({ toolCallId }) => toolCallId === reply.toolCallId);
  return (
    !!call && (!isOpen(call) || ("approved" in reply && call.approval?.approved !== undefined))
  );
}
