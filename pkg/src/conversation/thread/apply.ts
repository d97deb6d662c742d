// Every rule of a thread, for the page and the server alike.

import { check } from "../../shim/error.js";
import {
  isToolPart,
  type Message,
  type MessageNotes,
  notesOf,
  withNotes,
} from "../../shim/message.js";
import { busy, closeIfRunning, messageIn, notFound, putMessage, show } from "./changes.js";
import { finish, progress } from "./progress.js";
import { enqueue, sendQueued, unqueue } from "./queue.js";
import {
  type Applied,
  newThread,
  type NextThread,
  type Operation,
  type OperationOf,
  type ThreadState,
} from "./state.js";
import { withBranch } from "./tree.js";
import { answer, resume, send } from "./turns.js";

/** A sender repeats an operation within moments, or else the messages themselves show the repeat. */
const REMEMBERED_OPERATIONS = 32;
const MAX_TITLE_LENGTH = 500;

/**
 * Pure. It throws a `MillraceError` for an operation that cannot apply: with the status 409 if it
 * must wait for a run to end, 404 if its thread or message is gone, and none if it is malformed.
 */
export function apply(before: ThreadState, operation: Operation): Applied {
  const { id } = operation;
  const next: NextThread = { ...before, changed: new Set() };
  if (!id || !before.applied.includes(id)) carryOut(next, operation);
  if (next.queue.length === 0) next.heldBy = undefined;

  const { changed, ...thread } = next;
  const names = Object.keys(thread) as (keyof ThreadState)[];
  if (names.every((name) => thread[name] === before[name])) return { thread: before, changed };
  if (id) thread.applied = [...before.applied, id].slice(-REMEMBERED_OPERATIONS);
  return { thread, changed };
}

function carryOut(next: NextThread, operation: Operation): unknown {
  if (next.isDeleted && operation.op !== "delete") throw notFound("The thread has been deleted.");
  switch (operation.op) {
    case "send":
      return send(next, operation);
    case "resume":
      return resume(next, operation);
    case "answer":
      return answer(next, operation);
    case "queue":
      return enqueue(next, { ...operation, requestId: operation.id });
    case "unqueue":
      return unqueue(next, operation.messageId);
    case "sendQueued":
      return sendQueued(next, operation.messageId);
    case "stop":
      return stop(next, operation);
    case "head":
      return switchBranch(next, operation.messageId);
    case "select":
      return select(next, operation);
    case "rename":
      return rename(next, operation);
    case "rate":
      finishedReply(next, operation.messageId);
      return note(next, operation.messageId, { rating: operation.rating ?? undefined });
    case "view":
      return keepView(next, operation);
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
    case "delete":
      return erase(next);
    case "progress":
      return progress(next, operation);
    case "attach":
      return attach(next, operation);
    case "finish":
      return finish(next, operation);
  }
}

function stop(next: NextThread, { requestId }: OperationOf<"stop">): void {
  const { run } = next;
  if (!run || run.stopping || (requestId && requestId !== run.requestId)) return;
  next.run = { ...run, stopping: "stop" };
}

function switchBranch(next: NextThread, messageId: string): void {
  if (next.run) throw busy();
  next.tree = withBranch(next.tree, messageIn(next, messageId).id);
  next.failure = next.retryId = undefined;
}

function select(next: NextThread, operation: OperationOf<"select">): void {
  const { mode = next.selection.mode, model = next.selection.model } = operation;
  if (mode !== next.selection.mode || model !== next.selection.model)
    next.selection = { mode, model };
}

/** A model's title never replaces one that was given before. */
function rename(next: NextThread, { title, by }: OperationOf<"rename">): void {
  const isValid = typeof title === "string" && title.trim() && title.length <= MAX_TITLE_LENGTH;
  check(isValid, "title", `some text of at most ${MAX_TITLE_LENGTH} characters`);
  if (by && next.namedBy) return;
  next.title = title;
  next.namedBy = by ?? "user";
}

function keepView(next: NextThread, { messageId, toolCallId, notes }: OperationOf<"view">): void {
  const message = finishedReply(next, messageId);
  if (!message.parts.some((part) => isToolPart(part) && part.toolCallId === toolCallId))
    throw notFound();
  note(next, messageId, { views: { ...notesOf(message).views, [toolCallId]: notes } });
}

function finishedReply(next: NextThread, messageId: string): Message {
  const message = messageIn(next, messageId);
  if (message.role !== "assistant") throw notFound();
  if (message.status === "running") throw busy();
  return message;
}

function note(next: NextThread, messageId: string, given: MessageNotes): void {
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

/** What is left is a tombstone, so that nobody who still has the thread open brings it back. */
function erase(next: NextThread): void {
  if (next.isDeleted) return;
  for (const name of Object.keys(next)) Object.assign(next, { [name]: undefined });
  Object.assign(next, newThread(), { isDeleted: true, changed: new Set() });
}
