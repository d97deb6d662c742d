// The rules for a thread that others besides its owner act on: server code, staff and the clock.
// Only the server applies these, so they stand apart from `apply`, which every page loads.

import { check, MillraceError } from "../../shim/error.js";
import { allToolParts, type Author, type Message, notesOf, withNotes } from "../../shim/message.js";
import { callStateOf } from "../../shim/run/call-state.js";
import { isObject } from "../../shim/run/input.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { Reply } from "../../shim/run/types.js";
import { applyOnce, rule } from "./apply.js";
import { forbidden, withAnswerer } from "./calls.js";
import { busy, cancelPending, messageIn, notFound, putMessage, show } from "./changes.js";
import { messagesIn } from "./protocol.js";
import { isPaused, queuedIn } from "./queue.js";
import { answer, hasAnswers, isUnfinished, resume } from "./resume.js";
import { begin, send } from "./send.js";
import {
  type Applied,
  type NextThread,
  type Operation,
  type Queued,
  type Reminder,
  type ThreadRequest,
  type ThreadState,
} from "./state.js";
import { hasChildren, headOf } from "./tree.js";

const MAX_REMINDERS = 100;

/** What only the server asks of a thread. */
type ServerRequest =
  /** A user's message that waits its turn, or with `at` its time. */
  | { op: "deliver"; id: string; message: Message; at?: number }
  /** A message on the assistant's side. */
  | { op: "append"; message: Message }
  /** Unlike `answer`, it is refused unless the call waits. */
  | { op: "respond"; reply: Reply }
  | { op: "autoReply"; isOn: boolean }
  | { op: "cancelReminder"; messageId: string }
  /** Queues the reminders whose time has come. */
  | { op: "remind"; now: number }
  /** Begins the run that is due, if one is. `requestId` names one that goes on from answers. */
  | { op: "runDue"; requestId: string }
  /** Takes the hidden messages that end the branch, and have no reply, back into the queue. */
  | { op: "requeueHidden"; requestId: string }
  /** Begins a reply that follows no message, for the model to read the results of tasks. */
  | { op: "wake"; requestId: string };

export type SharedOperation = Operation | (ServerRequest & { id?: string });

/** On whose word an operation is applied. A run's own reports have none. */
export interface Actor {
  /** The user whose thread it is. */
  ownerId: string;
  author?: Author;
  now: number;
}

/** These see the whole thread, and may leave a message in the queue that has nothing to wait for. */
const SETTLING = new Set(
  "send resume queue sendQueued head finish deliver append autoReply remind runDue".split(" "),
);

/** As `apply`, whose operations it takes too. It throws with the status 403 for what is not the actor's to do. */
export function applyShared(
  before: ThreadState,
  operation: SharedOperation,
  actor?: Actor,
): Applied {
  function rules(next: NextThread): void {
    if (next.isDeleted && operation.op !== "delete") throw notFound("The thread has been deleted.");
    sharedRule(next, operation, actor);
    if (!SETTLING.has(operation.op)) return;
    placeWaiting(next);
    if (next.run || !isAnswered(next)) next.isResumeDue = undefined;
  }
  return applyOnce(rules, before, operation);
}

export function isAppended(message: Message | undefined): boolean {
  return !!notesOf(message).appended;
}

export function isHidden(message: Message | undefined): boolean {
  return !!notesOf(message).hidden;
}

/** Staff are whoever acts on a thread under another id than its owner's. */
export function isStaff(author: Author | undefined, ownerId: string): boolean {
  return !!author && author.id !== ownerId;
}

function sharedRule(
  next: NextThread,
  operation: SharedOperation,
  actor: Actor | undefined,
): unknown {
  switch (operation.op) {
    case "deliver": {
      const { message, id: requestId, at = 0 } = operation;
      const entry = { message: signed(message, actor), requestId };
      return at > (actor?.now ?? 0) ? schedule(next, { ...entry, at }) : push(next, entry);
    }
    case "append":
      return append(next, signed(operation.message, actor));
    case "respond":
      return respond(next, operation.reply, actor);
    case "autoReply":
      next.isHandedOff = !operation.isOn || undefined;
      if (operation.isOn && isAnswered(next)) next.isResumeDue = true;
      return;
    case "cancelReminder":
      return takeReminders(next, ({ message }) => message.id === operation.messageId);
    case "remind":
      for (const { message, requestId } of takeReminders(next, ({ at }) => at <= operation.now)) {
        push(next, { message: withNotes(message, { createdAt: operation.now }), requestId });
      }
      return;
    case "runDue":
      return runDue(next, operation.requestId);
    case "requeueHidden":
      return requeueHidden(next, operation.requestId);
    case "wake":
      return begin(next, { requestId: operation.requestId, headBefore: headOf(next.tree) });
    default:
      return actor ? ruleFor(next, operation as ThreadRequest, actor) : rule(next, operation);
  }
}

/** What a page asks, on the terms that a shared thread sets. */
function ruleFor(next: NextThread, request: ThreadRequest, actor: Actor): void {
  const { path } = next.tree;
  const messages = messagesIn(request).map((message) => signed(message, actor));
  const isBranch = request.op === "send" && request.branch;
  if (next.isHandedOff && isBranch) {
    throw forbidden(
      "A person has taken over this conversation, so what was said cannot be changed.",
    );
  }
  if (next.isHandedOff && messages.length > 0 && isStaff(actor.author, actor.ownerId)) {
    for (const message of messages) append(next, message);
    return;
  }
  // An answer that was given during a hand-off is carried out after it, so no message may cancel it.
  if (next.isHandedOff && messages.length > 0 && hasAnswers(path.at(-1))) {
    for (const message of messages)
      rule(next, { op: "queue", message, id: (request as Operation).id });
    return;
  }
  if (request.op === "unqueue" || request.op === "sendQueued") {
    if (queuedIn(next, request.messageId)?.isProtected)
      throw forbidden("Someone else wrote this message.");
  }
  if (request.op === "answer" || request.op === "resume") {
    answerAs(next, request.messageId, request.replies ?? [], actor);
  }

  if (request.op === "send") {
    const isNew = messages.some(({ id }) => !next.tree.nodes.has(id) && !queuedIn(next, id));
    // The message ends the pause, and what was written during that comes before it.
    if (isNew && !isBranch && !next.run && next.queue.some((entry) => needsNoRun(next, entry))) {
      cancelPending(next);
      placeWaiting(next);
      // Its sender may still see another version, which would leave those words behind.
      request = { ...request, parentId: headOf(next.tree), skipsQueue: true };
    }
    rule(next, { ...request, add: messages });
  } else if (request.op === "queue") {
    // A steer joins a run that another's agent makes, and keeps no author of its own.
    const asked = path.findLast(({ role }) => role === "user");
    const isOwnRun = notesOf(asked).author?.id === actor.author?.id;
    rule(next, {
      ...request,
      message: messages[0] as Message,
      steer: request.steer && isOwnRun && !next.isHandedOff,
    });
  } else {
    rule(next, request);
  }
  checkNothingLost(path, next, actor);
}

/** Another version, or a look at one, must not take another person's words out of the conversation. */
function checkNothingLost(
  before: Message[],
  { tree }: ThreadState,
  { ownerId, author }: Actor,
): void {
  if (before === tree.path) return;
  const isLost = before.some((message, index) => {
    if (tree.path[index]?.id === message.id || isHidden(message)) return false;
    const writer = notesOf(message).author;
    return isAppended(message) || (isStaff(writer, ownerId) && writer?.id !== author?.id);
  });
  if (isLost) throw forbidden("This would remove what someone else wrote in this conversation.");
}

function schedule(next: NextThread, reminder: Reminder): void {
  const { reminders = [] } = next;
  if (reminders.length >= MAX_REMINDERS) {
    const message = `The thread is at the limit of ${MAX_REMINDERS} reminders.`;
    throw new MillraceError({ code: "limit", message, status: 429, retryable: false });
  }
  next.reminders = [...reminders, reminder].sort((a, b) => a.at - b.at);
  next.changed.add(reminder.message.id);
}

function append(next: NextThread, message: Message): void {
  if (next.tree.nodes.has(message.id) || queuedIn(next, message.id)) return;
  push(next, { message: withNotes({ ...message, role: "assistant" }, { appended: true }) });
}

function push(next: NextThread, entry: Queued): void {
  next.queue = [...next.queue, { ...entry, isProtected: true }];
  next.changed.add(entry.message.id);
}

function requeueHidden(next: NextThread, requestId: string): void {
  const last = next.tree.path.at(-1);
  if (!last || !isHidden(last) || hasChildren(next.tree, last.id)) return;
  show(next, next.tree.path.slice(0, -1), "delete");
  const entry = {
    message: last,
    requestId: `${requestId}.${next.queue.length}`,
    isProtected: true,
  };
  next.queue = [entry, ...next.queue];
  requeueHidden(next, requestId);
}

function takeReminders(next: NextThread, isTaken: (reminder: Reminder) => boolean): Reminder[] {
  const taken = next.reminders?.filter(isTaken) ?? [];
  if (taken.length > 0) next.reminders = next.reminders?.filter((one) => !isTaken(one));
  for (const { message } of taken) next.changed.add(message.id);
  return taken;
}

function respond(next: NextThread, reply: Reply, actor: Actor | undefined): void {
  const last = next.tree.path.at(-1);
  const waits = pendingOf(last).some(({ toolCallId }) => toolCallId === reply.toolCallId);
  // A job can be quicker than the tool that began it, and that is about to defer.
  const isRunning = allToolParts(last ? [last] : []).some((part) => {
    return part.toolCallId === reply.toolCallId && callStateOf(part) === "running";
  });
  if (next.run && (waits || (isRunning && !("approved" in reply)))) throw busy();
  if (waits) answerAs(next, headOf(next.tree), [reply], actor);
  if (next.tree.path.at(-1) === last) {
    throw notFound(`The call "${reply.toolCallId}" does not wait for this answer.`);
  }
  if (isAnswered(next)) next.isResumeDue = true;
}

/** Takes the answers, and notes on each call who gave its answer. */
function answerAs(
  next: NextThread,
  messageId: string,
  replies: readonly Reply[],
  actor: Actor | undefined,
): void {
  if (replies.length === 0) return;
  const before = messageIn(next, messageId);
  answer(next, { messageId, replies });
  const after = messageIn(next, messageId);
  if (after === before || !actor) return;
  putMessage(next, withAnswerer(before, after, actor));
}

function runDue(next: NextThread, requestId: string): void {
  if (next.run || next.isHandedOff) return;
  if (next.isResumeDue)
    return resume(next, { op: "resume", id: requestId, messageId: headOf(next.tree) });
  const { heldBy } = next;
  const entry = next.queue.find(({ isProtected }) => !heldBy || isProtected);
  if (!entry || isPaused(next)) return;
  send(next, { op: "send", parentId: headOf(next.tree), add: [entry.message], skipsQueue: true });
  next.heldBy = heldBy;
}

/** Moves what begins no run from the queue to the conversation, once no reply is in the way. */
function placeWaiting(next: NextThread): void {
  const placed = next.queue.filter((entry) => needsNoRun(next, entry));
  if (placed.length === 0 || next.run || isPaused(next)) return;
  next.queue = next.queue.filter((entry) => !placed.includes(entry));
  show(next, [...next.tree.path, ...placed.map(({ message }) => message)]);
  next.failure = next.retryId = undefined;
}

function needsNoRun({ isHandedOff }: ThreadState, { message, isUnchecked }: Queued): boolean {
  return !isUnchecked && (isHandedOff || isAppended(message));
}

function isAnswered({ tree, run }: ThreadState): boolean {
  const last = tree.path.at(-1);
  return !run && hasAnswers(last) && isUnfinished(last);
}

function signed(message: Message, actor: Actor | undefined): Message {
  if (!actor) return message;
  const { author, now } = actor;
  const hasRoom = isObject(message.metadata ?? {});
  check(hasRoom || !author, "metadata", "an object, so that the message can keep its author");
  return hasRoom ? withNotes(message, { ...(author && { author }), createdAt: now }) : message;
}
