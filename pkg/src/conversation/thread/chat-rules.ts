// The part of `apply` that a chat needs before anything has been downloaded. The rules of the other
// operations are in apply.ts, which loads with the first run.

import { type MessageNotes, notesOf, withNotes } from "../../shim/message.js";
import { closeIfRunning, messageIn, putMessage, show } from "./changes.js";
import { finish, progress } from "./progress.js";
import { enqueue, unqueue } from "./queue.js";
import type { Applied, NextThread, OperationOf, ThreadState } from "./state.js";
import { send } from "./send.js";

export type ChatOperation = OperationOf<
  | "send"
  | "queue"
  | "unqueue"
  | "select"
  | "note"
  | "setMessages"
  | "clearError"
  | "progress"
  | "attach"
  | "finish"
>;

/** `apply`, for an operation that is given once and so needs no id. */
export function applyInChat(before: ThreadState, operation: ChatOperation): Applied {
  return applyBy(chatRule, before, operation);
}

export function applyBy<Given>(
  rule: (next: NextThread, operation: Given) => unknown,
  before: ThreadState,
  operation: Given,
): Applied {
  const next: NextThread = { ...before, changed: new Set() };
  rule(next, operation);
  if (next.queue.length === 0) next.heldBy = undefined;
  const { changed, ...thread } = next;
  const names = Object.keys(thread) as (keyof ThreadState)[];
  const isSame = names.every((name) => thread[name] === before[name]);
  return { thread: isSame ? before : thread, changed };
}

export function chatRule(next: NextThread, operation: ChatOperation): unknown {
  switch (operation.op) {
    case "send":
      return send(next, operation);
    case "queue":
      return enqueue(next, { ...operation, requestId: operation.id });
    case "unqueue":
      return unqueue(next, operation.messageId);
    case "select":
      return select(next, operation);
    case "note":
      return note(next, operation.messageId, operation.notes);
    case "setMessages":
      next.failure = next.retryId = undefined;
      // A live run's reply is the one message that may say `running`.
      return show(
        next,
        next.run ? operation.messages : operation.messages.map(closeIfRunning),
        "prune",
      );
    case "clearError":
      return (next.failure = undefined);
    case "progress":
      return progress(next, operation);
    case "attach":
      return attach(next, operation);
    case "finish":
      return finish(next, operation);
  }
}

function select(next: NextThread, operation: OperationOf<"select">): void {
  const before = next.selection;
  const { mode = before.mode, model = before.model, goal = before.goal } = operation;
  if (mode !== before.mode || model !== before.model || goal?.id !== before.goal?.id)
    next.selection = { mode, model, goal: goal ?? undefined };
}

export function note(next: NextThread, messageId: string, given: MessageNotes): void {
  const noted = withNotes(messageIn(next, messageId), given);
  const notes = notesOf(noted) as Record<string, unknown>;
  for (const name in notes) if (notes[name] === undefined) delete notes[name];
  putMessage(next, noted);
}

function attach(next: NextThread, { message }: OperationOf<"attach">): void {
  const { id, parts } = message;
  if (next.tree.nodes.has(id)) return putMessage(next, { ...messageIn(next, id), parts });
  next.queue = next.queue.map((entry) => (entry.message.id === id ? { ...entry, message } : entry));
  next.changed.add(id);
}
