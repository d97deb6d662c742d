// What a run does to its thread.

import { show } from "./changes.js";
import { isInTree, unqueue } from "./queue.js";
import type { NextThread, OperationOf, RunState } from "./state.js";
import { headOf, nodeOf, pathTo, withBranch } from "./tree.js";

export function progress(next: NextThread, { messages }: OperationOf<"progress">): void {
  show(next, messages, "delete");
  // A steer leaves the queue once the reply holds it.
  for (const { message } of next.queue)
    if (isInTree(next.tree, message.id)) unqueue(next, message.id);
}

/** All that ends a run that has no reply. `finishReply` adds the rule for its versions. */
export function finish(next: NextThread, operation: OperationOf<"finish">): void {
  const { run } = next;
  const { status } = operation;
  next.run = undefined;
  if (!run || !status) return;
  const isCut = status === "aborted" || status === "error";
  if (status === "aborted" && operation.isInputUnchecked) returnInput(next, run);
  if (next.queue.some(({ steer }) => steer)) {
    next.queue = next.queue.map((entry) => ({ ...entry, steer: undefined }));
  }

  // A regeneration with no reply, or a blocked edit, must not hide the branch that it left.
  const head = headOf(next.tree);
  const left = pathTo(next.tree, run.headBefore ?? "");
  const wasLeft =
    left.length > next.tree.path.length && (!head || left.some(({ id }) => id === head));
  if (wasLeft) show(next, left);
  else next.tree = withBranch(next.tree, head);
  const isUnanswered = nodeOf(next.tree, head)?.message.role === "user";
  if (isUnanswered && headOf(next.tree) !== head && status !== "blocked") next.retryId = head;

  next.failure = operation.failure;
  if (run.stopping === "queue") return;
  if (isCut) next.heldBy = status === "aborted" || next.heldBy === "stop" ? "stop" : "error";
  else if (next.heldBy === "error") next.heldBy = undefined;
}

/** Messages that no guardrail has passed leave the conversation, and wait for their sender. */
function returnInput(next: NextThread, { addedIds = [], requestId }: RunState): void {
  const { path } = next.tree;
  const start = path.findLastIndex(({ id }) => !addedIds.includes(id)) + 1;
  const returned = path.slice(start).map((message) => ({ message, requestId, isUnchecked: true }));
  show(next, path.slice(0, start), "delete");
  next.queue = [...returned, ...next.queue];
}
