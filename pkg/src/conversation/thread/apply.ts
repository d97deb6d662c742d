// Every rule of a thread, for the page and the server alike.

import { check } from "../../shim/error.js";
import { isToolPart, type Message, notesOf } from "../../shim/message.js";
import { busy, cancelPending, messageIn, notFound } from "./changes.js";
import { applyBy, chatRule, note } from "./chat-rules.js";
import { queuedIn } from "./queue.js";
import { answer, resume } from "./resume.js";
import {
  type Applied,
  newThread,
  type NextThread,
  type Operation,
  type OperationOf,
  type ThreadState,
} from "./state.js";
import { withBranch } from "./tree.js";
import { finishReply } from "./versions.js";

const MAX_TITLE_LENGTH = 500;
/** A sender repeats an operation within moments, or else the messages themselves show the repeat. */
const REMEMBERED_OPERATIONS = 32;

/**
 * Pure. It throws a `MillraceError` for an operation that cannot apply: with the status 409 if it
 * must wait for a run to end, 404 if its thread or message is gone, and none if it is malformed.
 */
export function apply(before: ThreadState, operation: Operation): Applied {
  return applyOnce(rule, before, operation);
}

/** Applies the operation by these rules, unless its id shows that it has been applied. */
export function applyOnce<Given extends { id?: string }>(
  rules: (next: NextThread, operation: Given) => unknown,
  before: ThreadState,
  operation: Given,
): Applied {
  const { id } = operation;
  if (id && before.applied.includes(id)) return { thread: before, changed: new Set() };
  const applied = applyBy(rules, before, operation);
  if (id && applied.thread !== before) {
    applied.thread.applied = [...before.applied, id].slice(-REMEMBERED_OPERATIONS);
  }
  return applied;
}

export function rule(next: NextThread, operation: Operation): unknown {
  if (next.isDeleted && operation.op !== "delete") throw notFound("The thread has been deleted.");
  switch (operation.op) {
    case "resume":
      return resume(next, operation);
    case "answer":
      return answer(next, operation);
    case "head":
      return switchBranch(next, operation.messageId);
    case "sendQueued":
      return sendQueued(next, operation.messageId);
    case "stop":
      return stop(next, operation);
    case "rename":
      return rename(next, operation);
    case "rate":
      finishedReply(next, operation.messageId);
      return note(next, operation.messageId, { rating: operation.rating ?? undefined });
    case "view":
      return keepView(next, operation);
    case "finish":
      return finishReply(next, operation);
    case "delete":
      return erase(next);
    default:
      return chatRule(next, operation);
  }
}

/** Puts the message first, and clears its way: a hold, a live run or a pause. */
function sendQueued(next: NextThread, id: string): void {
  const entry = queuedIn(next, id);
  if (!entry) return;
  next.queue = [{ ...entry, steer: undefined }, ...next.queue.filter((other) => other !== entry)];
  next.heldBy = undefined;
  if (next.run) next.run = { ...next.run, stopping: "queue" };
  else cancelPending(next);
}

function switchBranch(next: NextThread, messageId: string): void {
  if (next.run) throw busy();
  next.tree = withBranch(next.tree, messageIn(next, messageId).id);
  next.failure = next.retryId = undefined;
}

function stop(next: NextThread, { requestId }: OperationOf<"stop">): void {
  const { run } = next;
  if (!run || run.stopping || (requestId && requestId !== run.requestId)) return;
  next.run = { ...run, stopping: "stop" };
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

/** What is left is a tombstone, so that nobody who still has the thread open brings it back. */
function erase(next: NextThread): void {
  if (next.isDeleted) return;
  for (const name of Object.keys(next)) Object.assign(next, { [name]: undefined });
  Object.assign(next, newThread(), { isDeleted: true, changed: new Set() });
}
