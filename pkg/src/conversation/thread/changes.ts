// The small steps that the rules of a thread are made of. Each notes the messages that it changes.

import { MillraceError } from "../../shim/error.js";
import type { Message } from "../../shim/message.js";
import { abandon, withoutPending } from "../../shim/run/pending.js";
import type { NextThread, ThreadState } from "./state.js";
import { type Leaving, nodeOf, withMessage, withPath } from "./tree.js";

export const BUSY = 409;

export function busy(): MillraceError {
  const message = "A reply is being written in this thread. Stop it, or wait for it.";
  return new MillraceError({ code: "bad_request", message, status: BUSY, retryable: true });
}

export function notFound(message = "There is no such thread or message."): MillraceError {
  return new MillraceError({ code: "not_found", message, status: 404, retryable: false });
}

export function messageIn({ tree }: ThreadState, id: string): Message {
  const node = nodeOf(tree, id);
  if (!node) throw notFound();
  return node.message;
}

export function putMessage(next: NextThread, message: Message): void {
  next.tree = withMessage(next.tree, message);
  next.changed.add(message.id);
}

export function show(next: NextThread, path: Message[], leaving?: Leaving): void {
  next.tree = withPath(next.tree, path, leaving, next.changed);
}

/** Cancels the calls that wait at the end of the visible branch, as the user has moved on. */
export function cancelPending(next: NextThread): void {
  show(next, withoutPending(next.tree.path));
}

/** A message that says `running` while no run writes it would spin for ever. */
export function closeIfRunning(message: Message): Message {
  return message.status === "running" ? abandon(message, "interrupted") : message;
}
