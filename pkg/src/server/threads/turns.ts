// The commands that add to a thread or answer it. Each stages its change, and is asked again if
// another write comes first. One that has been carried out before stages nothing.

import { check } from "../../shim/error.js";
import { allToolParts, type Message, notesOf, textOf } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import { callStateOf, hasUnsentAnswer } from "../../shim/run/call-state.js";
import { withContinuation } from "../../shim/run/continuation.js";
import { applyReplies, pendingOf } from "../../shim/run/pending.js";
import type { Command } from "../../shim/run/thread-protocol.js";
import { checked } from "../body.js";
import type { Settings } from "../options.js";
import { Refusal } from "../refusal.js";
import type { Change } from "./change.js";
import type { MessageItem, RequestItem } from "./format.js";
import { checkSize, permittedReplies, userMessages } from "./posted.js";
import { stageCancel, type Staged, stageRun } from "./runs.js";

const MAX_QUEUED = 100;

type Op<Name> = Extract<Command, { op: Name }>;

export const notFound = (): Refusal =>
  new Refusal(404, "not_found", "There is no such thread or message.");
export const busy = (): Refusal =>
  new Refusal(
    409,
    "bad_request",
    "A reply is being written in this thread. Stop it, or wait for it.",
  );

export function stageSend(
  change: Change,
  command: Op<"send">,
  request: RequestItem,
  settings: Settings,
): Staged {
  const { thread, record } = change;
  const { requestId, replyId, branch } = command;
  if (thread.request(requestId)) return undefined;
  if (thread.isDeleted || (command.parentId && !thread.isPlaced(command.parentId)))
    throw notFound();
  const posted = checked(() => userMessages(command.add, thread, settings));
  // A page that never heard the answer to its post sends the message again.
  const added = posted.filter(({ id }) => !thread.node(id));
  const known = posted.findLast(({ id }) => thread.node(id))?.id ?? command.parentId;
  if (added.length === 0 && known && !thread.isPlaced(known)) return undefined;
  if (record.run) {
    if (branch) throw busy();
    if (added.length === 0) return undefined;
    for (const [index, message] of added.entries()) {
      enqueue(change, message, index === 0 ? requestId : `${requestId}.${index}`, request);
    }
    checkSize(change.record, settings);
    return "no-run";
  }

  const start = thread.isPlaced(known) ? known : command.parentId;
  let parentId = branch ? start : thread.leafOf(start);
  if (added.length === 0) {
    if (parentId !== start) return undefined;
    const isQuestion = parentId && thread.node(parentId)?.message.role !== "assistant";
    checked(() => check(isQuestion, "add", "at least one message, unless the parent is a user's"));
  }
  const isFree = !thread.node(replyId) && !posted.some(({ id }) => id === replyId);
  checked(() => check(isFree, "replyId", "new"));
  stageCancel(change, record.head);
  if (parentId !== record.head) stageCancel(change, parentId);
  for (const message of added) {
    change.putMessage(message, { parentId });
    parentId = message.id;
  }
  [record.head, record.mode, record.model] = [
    parentId,
    request.choices.mode,
    request.choices.model,
  ];
  change.putRequest(requestId, request);
  checkSize(change.record, settings);
  return stageRun(change, requestId, replyId);
}

export function stageQueue(
  change: Change,
  command: Op<"queue">,
  request: RequestItem,
  settings: Settings,
): Staged {
  const { thread } = change;
  if (thread.isDeleted) throw notFound();
  const [message] = checked(() => userMessages([command.message], thread, settings)) as [Message];
  if (thread.request(command.requestId) || thread.node(message.id)) return undefined;
  enqueue(change, message, command.requestId, request, command.steer === true && !!thread.lease);
  checkSize(change.record, settings);
  return "no-run";
}

/** Takes answers and, for `resume`, goes on with the reply if nothing else waits. */
export function stageAnswers(
  change: Change,
  command: Op<"resume" | "answer">,
  request: RequestItem,
  settings: Settings,
): Staged {
  const { thread, record } = change;
  const { messageId } = command;
  if (command.op === "resume" && thread.request(command.requestId)) return undefined;
  const node = thread.node(messageId);
  if (node?.message.role !== "assistant") throw notFound();
  const before = thread.message(messageId);
  const replies = permittedReplies(command.replies, settings.allow);
  // An answer to a call that is no longer waiting changes nothing, so each is taken once.
  const [reply] = checked(() => applyReplies([before], replies)) as [Message];
  if (record.run && reply !== before) throw busy();
  if (record.run || thread.leafOf(messageId) !== messageId) return undefined;

  if (reply !== before) {
    change.putMessage(reply);
    checkSize(change.record, settings);
  }
  const hasAnswers = allToolParts([reply]).some((part) => hasUnsentAnswer(callStateOf(part)));
  const isUnfinished = reply.status
    ? reply.status !== "complete"
    : reply.parts.at(-1)?.type !== "text";
  const goesOn = command.op === "resume" && (hasAnswers || (replies.length === 0 && isUnfinished));
  if (!goesOn || pendingOf(reply).length > 0) return reply === before ? undefined : "no-run";

  // The factory must make the agent that asked, whichever device answers.
  const asked = hasAnswers ? thread.request(node.requestId ?? "") : undefined;
  const { model = asked?.choices.model, mode = asked?.choices.mode } = request.choices;
  const choices = { ...request.choices, model, mode };
  const resumed = command.continue === true ? withContinuation(reply) : reply;
  if (resumed !== reply) change.putMessage(resumed);
  else keepEarlierVersion(change, reply, node.parentId ?? "");
  change.putRequest(command.requestId, { body: (asked ?? request).body, choices });
  checkSize(change.record, settings);
  record.head = messageId;
  const header = stageRun(change, command.requestId, messageId);
  return { ...header, parentId: node.parentId ?? "", resumed };
}

/** Going on asks for a cut step again, so what it had said is kept as the reply's earlier sibling. */
function keepEarlierVersion(change: Change, reply: Message, parentId: string): void {
  const { thread } = change;
  const text = textOf(reply);
  const hasSameText = ({ parentId: above, message: { id } }: MessageItem): boolean =>
    above === parentId && id !== reply.id && textOf(thread.message(id)) === text;
  if (!notesOf(reply).midStep || !text || thread.nodes().some(hasSameText)) return;
  const { order, errors, requestId } = thread.node(reply.id) as MessageItem;
  change.putMessage({ ...reply, id: randomId() }, { parentId, order, errors, requestId });
  change.putMessage(reply, { order: ++change.record.order });
}

function enqueue(
  change: Change,
  message: Message,
  requestId: string,
  request: RequestItem,
  steer = false,
): void {
  if (change.record.queue.length >= MAX_QUEUED) {
    throw new Refusal(429, "limit", `The queue is at the limit of ${MAX_QUEUED} messages.`);
  }
  change.putMessage(message);
  change.putRequest(requestId, request);
  change.record.queue.push({ messageId: message.id, requestId, ...(steer && { steer }) });
}
