// Text that a run writes again is kept as an earlier version of its reply.

import { type Message, notesOf } from "../../shim/message.js";
import { abandon } from "../../shim/run/pending.js";
import type { TreeNode } from "./nodes.js";
import { finish } from "./progress.js";
import type { NextThread, OperationOf, RunState } from "./state.js";
import { hasChildren, headOf, nodeOf, nodesOf, type Tree } from "./tree.js";

/** Ends a run that may have written a reply. */
export function finishReply(next: NextThread, operation: OperationOf<"finish">): void {
  if (next.run && operation.status) settleVersions(next, next.run, operation);
  finish(next, operation);
  // A person's message must not wait for the retries of a turn that they did not ask for.
  if (operation.isUnasked && next.heldBy === "error") next.heldBy = undefined;
}

/** Adds `copy` as a sibling just before the last visible message. */
export function keepVersion(next: NextThread, copy: Message): void {
  const head = headOf(next.tree);
  const closed = abandon(copy, notesOf(copy).reason ?? "error");
  next.tree = withEarlierVersion(next.tree, head, closed);
  next.changed.add(copy.id).add(head);
}

/** All that the model wrote in a message, less text that a guardrail has yet to pass. */
export function writtenIn(message: Message | undefined): string {
  const texts = (message?.parts ?? []).flatMap((part) => {
    const isWritten = part.type === "text" || part.type === "reasoning";
    return isWritten && !("unchecked" in part) ? part.text : [];
  });
  return texts.join("\n");
}

export function longerOf(known: Message | undefined, other: Message): Message | undefined {
  return writtenIn(other).length > writtenIn(known).length ? other : known;
}

function settleVersions(
  next: NextThread,
  { earlierId = "" }: RunState,
  { status, withdrawn, isReplay }: OperationOf<"finish">,
): void {
  const reply = next.tree.path.at(-1);
  if (reply?.role !== "assistant") return;
  const earlier = nodeOf(next.tree, earlierId)?.message;
  const before = writtenIn(earlier);
  const now = writtenIn(reply);
  // The copy is needless if the run failed before it replaced anything, or only read the same again.
  if (earlier && (isReplay ? now.startsWith(before) : now === before)) {
    next.tree = withoutVersion(next.tree, earlierId);
    next.changed.add(earlierId);
  }
  // A retry that got less far than the attempt that it replaced must not be all that is left.
  const isCut = status === "aborted" || status === "error";
  const isLoss =
    isCut && notesOf(reply).midStep && withdrawn && longerOf(reply, withdrawn) !== reply;
  if (isLoss && writtenIn(withdrawn) !== before) keepVersion(next, withdrawn);
}

/** Adds a hidden sibling that comes just before the message `id`. */
function withEarlierVersion(tree: Tree, id: string, message: Message): Tree {
  const nodes = nodesOf(tree);
  const node = nodes.get(id) as TreeNode;
  nodes.put({ ...node, order: nodes.nextOrder });
  nodes.put({ ...node, message });
  return { ...tree, nodes };
}

/** Deletes a hidden message that has no children. */
function withoutVersion(tree: Tree, id: string): Tree {
  if (hasChildren(tree, id)) return tree;
  const nodes = nodesOf(tree);
  nodes.delete(id);
  return { ...tree, nodes };
}
