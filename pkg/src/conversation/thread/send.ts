// Sending a message, an edit or a regeneration.

import { check } from "../../shim/error.js";
import { busy, cancelPending, messageIn, show } from "./changes.js";
import { enqueue, isPaused, queuedIn, unqueue } from "./queue.js";
import type { NextThread, OperationOf, RunState } from "./state.js";
import { hasChildren, headOf, indexOnPath, leafBelow, pathTo } from "./tree.js";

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

export function begin(next: NextThread, run: RunState): void {
  if (!next.isHandedOff) next.run = run;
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
  const isOnOtherBranch = tree.nodes.has(parentId) && indexOnPath(tree, parentId) < 0;
  return isOnOtherBranch ? leafBelow(tree, parentId) : headOf(tree);
}
