// What the machine does when a storage has merged in what other tabs wrote.

import { pendingOf } from "../../../shim/run/pending.js";
import type { Merge } from "../../thread/backend.js";
import { isPaused, queuedIn } from "../../thread/queue.js";
import type { Queued } from "../../thread/state.js";
import { headOf, pathTo, withPath } from "../../thread/tree.js";
import { join, removeSender, settle, updateSender } from "../machine/changes.js";
import { cutBy } from "../later/plans.js";
import { answer } from "../later/steps.js";
import { defer, proceed } from "../machine/commands.js";
import { cancel, replan } from "../machine/runs.js";
import { idOf, isBusy, senderOf } from "../machine/selectors.js";
import type { Phase, Sender, Transition } from "../machine/state.js";

/** Returns whether another tab answered a call before this one did. */
export function takeMerge(next: Transition, merge: Merge, resumesQueue: boolean): boolean {
  const { phase, replies, otherRun: runBefore } = next;
  const { otherRun, hasLostReplies, tree } = merge;
  const isOpened = merge.openedId !== undefined;
  const intent = phase.name === "acquiring" ? phase.intent : undefined;
  const givesWay = otherRun !== undefined && (intent?.type === "send" || intent?.type === "resume");
  if (givesWay && intent.type === "send") updateSender(next, intent.id, { place: "queued" });
  next.otherRun = otherRun;
  takeThread(next, merge);
  if (isOpened || hasLostReplies || tree.path.at(-1)?.status === "complete") next.replies = [];

  if (phase.name === "acquiring") {
    if (hasLostReplies && otherRun === undefined) for (const reply of replies) answer(next, reply);
    if (givesWay) giveWay(next, phase);
    else goOnAcquiring(next, phase);
  } else if (phase.name !== "running") {
    if (otherRun !== undefined && otherRun !== runBefore) next.phase = { name: "following" };
    if (otherRun === undefined && (isOpened || phase.name === "following")) {
      next.phase = { name: "idle" };
      holdQueue(next, merge, resumesQueue);
    }
  }
  // The first answer to a call counts. Ours are given again for the calls that are still open.
  if (hasLostReplies && next.phase.name !== "acquiring") {
    const commands = replies.map((reply) => ({ type: "reply" as const, reply }));
    next.deferred = [...commands, ...next.deferred];
  }
  if (merge.hasOrphanRun && next.traits.reattaches && !isBusy(next)) {
    defer(next, { type: "resume", when: "unfinished", rejoin: true });
  }
  proceed(next);
  const waiting = pendingOf(tree.path.at(-1)).map(({ toolCallId }) => toolCallId);
  return !!hasLostReplies && replies.some(({ toolCallId }) => !waiting.includes(toolCallId));
}

/** A message that is no longer in the stored queue was sent or removed by another tab. */
function takeThread(next: Transition, { tree, queue, selection, failure, openedId }: Merge): void {
  const before = next.thread;
  const isSameThread = openedId === undefined;
  // These were never stored.
  const entries: Queued[] = before.queue.filter(({ isUnchecked }) => isUnchecked && isSameThread);
  for (const message of queue) {
    const sender = senderOf(next, message.id);
    const isChanged = sender && sender.draft.message !== message;
    if (isChanged) updateSender(next, message.id, { draft: { message } });
    if (sender?.place !== "next") entries.push({ ...queuedIn(before, message.id), message });
  }
  const heldBy = isSameThread && entries.length > 0 ? before.heldBy : undefined;
  const retryId = isSameThread && headOf(tree) === headOf(before.tree) ? before.retryId : undefined;
  next.thread = { ...before, tree, queue: entries, selection, failure, heldBy, retryId };
  for (const id of next.senders.map(idOf)) {
    if (queuedIn(next.thread, id) || queue.some((message) => message.id === id)) continue;
    for (const ticket of removeSender(next, id)) join(next, ticket);
  }
}

/**
 * No run is going, in this tab or another. Messages that were queued before a failure become this
 * chat's, as do, with `resumesQueue`, those of a page that went away before their turn. They follow
 * the reply that it completes, and a newer message follows them.
 */
function holdQueue(
  next: Transition,
  { openedId, hasOrphanRun }: Merge,
  resumesQueue: boolean,
): void {
  const { thread } = next;
  if (thread.queue.length === 0) return;
  const cut = cutBy(thread.tree.path.at(-1));
  const isOpened = openedId !== undefined;
  const wasLeft = hasOrphanRun || (isOpened && (cut === "error" || isPaused(thread)));
  const isInherited = (isOpened && thread.failure) || (resumesQueue && wasLeft);
  next.thread = { ...thread, heldBy: thread.heldBy ?? (isInherited ? "error" : cut) };
  if (!isInherited) return;
  const queued = thread.queue.map(
    ({ message }): Sender =>
      senderOf(next, message.id) ?? { draft: { message }, place: "queued", tickets: [] },
  );
  next.senders = [...queued, ...next.senders.filter((sender) => !queued.includes(sender))];
}

function goOnAcquiring(
  next: Transition,
  { plan, isCommitted }: Phase & { name: "acquiring" },
): void {
  // A committed plan is not worked out again, and must still end with the message that it answers.
  const path = isCommitted ? pathTo(next.thread.tree, headOf(plan.thread.tree)) : [];
  if (path.length > 0) next.thread = { ...next.thread, tree: withPath(next.thread.tree, path) };
  replan(next);
}

/** Another tab has begun a run first. */
function giveWay(next: Transition, { intent, isCommitted }: Phase & { name: "acquiring" }): void {
  cancel(next);
  if (intent.type === "resume") defer(next, intent);
  else if (isCommitted) defer(next, { ...intent, type: "resume", when: "cut-off" });
  else settle(next, intent.ticket);
}
