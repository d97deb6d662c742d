// The phases of a run: acquiring the lease, running, stopping and finishing.

import { notesOf, withNotes } from "../../../shim/message.js";
import { isInTree } from "../../thread/queue.js";
import { change, enqueue, removeSender, settle } from "./changes.js";
import { planOf } from "./plan.js";
import { errorOf, idOf } from "./selectors.js";
import type { Input, Intent, Transition } from "./state.js";

/** Shows the intent's plan, and asks for the lease. */
export function begin(next: Transition, intent: Intent): void {
  const plan = planOf(next, intent);
  if (!plan) return giveUp(next, intent);
  const probe = plan.isProbe ? { error: errorOf(next) } : undefined;
  next.phase = { name: "acquiring", intent, plan, probe };
  const kind = intent.type === "send" ? "append" : intent.type === "resume" ? "resume" : "replace";
  next.effects.push({ type: "acquire", intent, kind });
}

/** Makes the awaited run's plan the thread, after which it is no longer worked out again. */
export function commit(next: Transition): void {
  const { phase } = next;
  if (phase.name !== "acquiring" || phase.isCommitted) return;
  const { thread, operation, changed } = phase.plan;
  next.thread = thread;
  next.phase = { ...phase, isCommitted: true };
  next.effects.push({ type: "commit", operation, changed });
}

/** Brings the awaited run up to date with the thread, or gives it up if it has nothing left to do. */
export function replan(next: Transition): void {
  const { phase, thread } = next;
  if (phase.name !== "acquiring") return;
  const plan = phase.isCommitted ? { ...phase.plan, thread } : planOf(next, phase.intent);
  if (plan) return void (next.phase = { ...phase, plan });
  cancel(next);
  giveUp(next, phase.intent);
}

/** Stops waiting for the lease. */
export function cancel(next: Transition): void {
  change(next, { op: "finish" });
  next.phase = { name: next.otherRun === undefined ? "idle" : "following" };
  next.effects.push({ type: "release" });
  for (const sender of next.senders) if (sender.place === "steering") enqueue(next, idOf(sender));
}

export function start(next: Transition): void {
  const { phase } = next;
  if (phase.name !== "acquiring") return;
  const { intent, plan, probe } = phase;
  commit(next);
  const sentIds = next.senders.map(idOf).filter((id) => next.thread.tree.nodes.has(id));
  const tickets = [intent.ticket ?? [], ...sentIds.map((id) => removeSender(next, id))].flat();
  next.replies = [];
  next.phase = { name: "running", tickets, probe };
  const drive = intent.type === "adopt" ? intent.drive : undefined;
  next.effects.push({ type: "start", request: plan.request, drive });
  for (const { place, draft } of next.senders) {
    if (place === "steering") next.effects.push({ type: "steer", draft });
  }
}

/** Tells the run to end. One that had no lease yet keeps its message, and sends nothing. */
export function end(next: Transition, ending: "stop" | "leave" | "close"): void {
  start(next);
  const { phase } = next;
  if (phase.name === "running") {
    next.phase = { ...phase, ending: phase.ending ?? ending };
    next.effects.push({ type: ending === "stop" ? "abort" : "detach" });
  } else if (phase.name === "following" && ending === "stop") {
    next.phase = { ...phase, ending };
    next.effects.push({ type: "stopOtherRun" });
  } else {
    next.phase = phase.name === "idle" ? phase : { name: "idle" };
  }
}

export function finish(
  next: Transition,
  { operation, isStored }: Input & { type: "finished" },
): void {
  const { phase, traits } = next;
  if (phase.name !== "running") return;
  const isLeft = phase.ending === "leave" || phase.ending === "close";
  const { path } = next.thread.tree;
  const last = path.at(-1);

  // Nobody chose to end this reply, so `resume` treats it as it would after a reload.
  const isUnchosen = phase.ending === "close" || (isLeft && operation.isUnasked);
  if (last && isUnchosen && isStored && notesOf(last).reason === "aborted") {
    const reply = withNotes(last, { reason: "interrupted" });
    change(next, { op: "progress", messages: [...path.slice(0, -1), reply] });
  }
  for (const sender of next.senders) {
    const messageId = idOf(sender);
    const isSteered = sender.place === "steered";
    // A backend shows a steer under an id of its own.
    const isSent = isInTree(next.thread.tree, messageId) || (isSteered && traits.isRemote);
    if (isSent) change(next, { op: "unqueue", messageId });
    else if (isSteered) enqueue(next, messageId);
    if (isSent || (isSteered && isLeft)) settle(next, ...removeSender(next, messageId));
  }
  (next.later?.finish ?? change)(next, {
    ...operation,
    failure: operation.failure ?? phase.probe?.error,
  });
  if (operation.status === "paused" && traits.forgetsGrants) next.later?.approveGranted(next);

  const isFollowing = next.otherRun !== undefined && !next.isClosed;
  next.phase = { name: isFollowing ? "following" : "idle" };
  next.effects.push({ type: "release", isDetached: traits.reattaches && isLeft });
  settle(next, ...phase.tickets);
}

/** An intent starts no run. Its message, if it has one that is not in the tree, waits its turn. */
function giveUp(next: Transition, intent: Intent): void {
  settle(next, intent.ticket);
  if (!("id" in intent)) return;
  if (next.thread.tree.nodes.has(intent.id)) settle(next, ...removeSender(next, intent.id));
  else enqueue(next, intent.id);
}
