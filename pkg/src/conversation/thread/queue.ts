// The messages that wait for their turn.

import type { Message } from "../../shim/message.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { NextThread, Queued, ThreadState } from "./state.js";
import type { Tree } from "./tree.js";

/** Whether the first queued message should be sent now. */
export function isQueueDue(thread: ThreadState): boolean {
  return thread.queue.length > 0 && !thread.run && !thread.heldBy && !isPaused(thread);
}

/** The queue waits during a pause, since a new message would cancel the calls that wait. */
export function isPaused({ tree }: ThreadState): boolean {
  return waitsForAnswer(tree.path.at(-1));
}

export function waitsForAnswer(message: Message | undefined): boolean {
  return message?.status === "waiting" || pendingOf(message).length > 0;
}

export function queuedIn({ queue }: ThreadState, id: string): Queued | undefined {
  return queue.find(({ message }) => message.id === id);
}

/** Whether the message is a node, or a steer within the last reply. */
export function isInTree({ nodes, path }: Tree, id: string): boolean {
  const parts = path.at(-1)?.parts ?? [];
  return nodes.has(id) || parts.some((part) => part.type === "steering-message" && part.id === id);
}

export function enqueue(next: NextThread, { message, requestId, steer }: Queued): void {
  if (queuedIn(next, message.id) || isInTree(next.tree, message.id)) return;
  // A new message after a failure asks to go on, and those before it go first.
  if (!next.run && next.heldBy === "error") next.heldBy = undefined;
  next.queue = [...next.queue, { message, requestId, steer: steer && !!next.run }];
  next.changed.add(message.id);
}

export function unqueue(next: NextThread, id: string): void {
  if (!queuedIn(next, id)) return;
  next.queue = next.queue.filter(({ message }) => message.id !== id);
  next.changed.add(id);
}
