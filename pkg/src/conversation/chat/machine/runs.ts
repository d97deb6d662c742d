// The phases of a run: acquiring the lease, running, stopping and finishing.

import { type Message, notesOf, textOf, withNotes } from "../../../shim/message.js";
import { grantsIn } from "../../../shim/run/grants.js";
import { abandon, pendingOf } from "../../../shim/run/pending.js";
import { withBranch, withEarlierVersion, withoutVersion, withPath } from "../../thread/tree.js";
import { planOf } from "./plan.js";
import { errorOf, idOf, isInTree } from "./selectors.js";
import type { Input, Intent, Plan, Ticket, Transition, Unsent } from "./state.js";

export function settle(next: Transition, ...tickets: (Ticket | undefined)[]): void {
  next.effects.push({ type: "settle", tickets });
}

/** Changes unsent messages. One for which `change` gives nothing is dropped, and its action ends. */
export function changeUnsent(
  next: Transition,
  change: (entry: Unsent) => Unsent | undefined,
): void {
  next.unsent = next.unsent.flatMap(
    (entry) => change(entry) ?? (settle(next, ...entry.tickets), []),
  );
}

/** Shows the intent's plan, and asks for the lease. */
export function begin(next: Transition, intent: Intent): void {
  const plan = planOf(next, intent);
  if (!plan) return settle(next, intent.ticket);
  const probe = isProbe(next, plan) ? { error: errorOf(next.phase) } : undefined;
  next.phase = { name: "acquiring", intent, plan, probe };
  const kind = intent.type === "send" ? "append" : intent.type === "resume" ? "resume" : "replace";
  next.effects.push({ type: "acquire", intent, kind });
}

/** Puts the awaited run's plan in the tree, after which it is no longer worked out again. */
export function commit(next: Transition): void {
  const { phase } = next;
  if (phase.name !== "acquiring") return;
  next.tree = phase.plan.tree;
  next.phase = { ...phase, isCommitted: true };
}

/** Brings the awaited run up to date with the tree, or gives it up if it has nothing left to do. */
export function replan(next: Transition): void {
  const { phase } = next;
  if (phase.name !== "acquiring") return;
  const plan = phase.isCommitted ? { ...phase.plan, tree: next.tree } : planOf(next, phase.intent);
  if (plan) return void (next.phase = { ...phase, plan });
  cancel(next);
  settle(next, phase.intent.ticket);
}

/** Gives up waiting for the lease. */
export function cancel(next: Transition): void {
  next.phase = { name: next.otherRun === undefined ? "idle" : "following" };
  next.effects.push({ type: "release" });
  changeUnsent(next, (one) => (one.place === "steering" ? { ...one, place: "queued" } : one));
}

/** `spareId` is for the copy of a message whose text the run will replace. */
export function start(next: Transition, spareId?: string): void {
  const { phase } = next;
  if (phase.name !== "acquiring") return;
  const { intent, plan, probe } = phase;
  const sent = next.unsent.filter((entry) => plan.tree.nodes.has(idOf(entry)));
  const tickets = [intent.ticket ?? [], sent.map((entry) => entry.tickets)].flat(2);
  const last = plan.tree.path.at(-1) as Message;
  const isReplacing = spareId && intent.type === "resume" && !next.traits.keepsHistory;
  const earlier = isReplacing && losesText(last) ? copyOf(last, spareId) : undefined;
  next.tree = earlier ? withEarlierVersion(plan.tree, last.id, earlier) : plan.tree;
  next.unsent = next.unsent.filter((entry) => !sent.includes(entry));
  next.replies = [];
  next.retry = undefined;
  next.phase = { name: "running", tickets, earlier, probe };
  const drive = intent.type === "adopt" ? intent.drive : undefined;
  next.effects.push({ type: "start", request: plan.request, drive });
  for (const { place, draft } of next.unsent) {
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

export function finish(next: Transition, input: Input & { type: "finished" }): void {
  const { phase, traits } = next;
  if (phase.name !== "running") return;
  const { ending, earlier } = phase;
  const { path } = next.tree;
  const last = path.at(-1);

  // Nobody chose to end this reply, so `resume` treats it as it would after a reload.
  if (last && ending === "close" && input.isStored && notesOf(last).reason === "aborted") {
    const reply = withNotes(last, { reason: "interrupted" });
    next.tree = withPath(next.tree, [...path.slice(0, -1), reply]);
  }
  if (earlier && last?.role === "assistant") {
    // The run failed before it replaced anything, or a backend replayed the same reply.
    const [before, now] = [writtenIn(earlier), writtenIn(last)];
    const isKept = traits.reattaches ? now.startsWith(before) : now === before;
    if (isKept) next.tree = withoutVersion(next.tree, earlier.id);
  }
  changeUnsent(next, (entry) => {
    // A backend shows a steer under an id of its own.
    if (isInTree(next.tree, idOf(entry)) || (entry.place === "steered" && traits.isRemote)) return;
    return entry.place === "steered" ? { ...entry, place: "queued" } : entry;
  });
  // A regeneration with no reply, or a blocked edit, must not hide the branch that it left.
  next.tree = withBranch(next.tree, last?.id ?? "");
  if (next.tree.path.length > path.length && input.status !== "blocked") {
    next.retry = { last: next.tree.path.at(-1), length: path.length };
  }

  if (input.status === "paused" && traits.forgetsGrants) approveGranted(next);

  next.isHeld ||= input.status === "aborted" || input.status === "error";
  const isFollowing = next.otherRun !== undefined && !next.isClosed;
  const error = input.error ?? phase.probe?.error;
  next.phase = isFollowing ? { name: "following" } : { name: "idle", error };
  const isDetached = traits.reattaches && (ending === "leave" || ending === "close");
  next.effects.push({ type: "release", isDetached });
  settle(next, ...phase.tickets);
}

/** Whether the run may turn out to have nothing to do. One that has answers to post has. */
function isProbe({ traits }: Transition, { request, tree }: Plan): boolean {
  const mayPost = request.postsIfGone || tree.path.at(-1)?.status === "waiting";
  return !!request.rejoin && !mayPost && !!(traits.reattaches || traits.keepsHistory);
}

function approveGranted(next: Transition): void {
  const { path } = next.tree;
  const grants = grantsIn(path);
  for (const { kind, toolName, toolCallId } of pendingOf(path.at(-1))) {
    if (kind !== "approval" || !grants.includes(toolName)) continue;
    next.deferred = [...next.deferred, { type: "reply", reply: { toolCallId, approved: true } }];
  }
}

/** Resuming asks again for a step that was cut. After a reload, its answer is simply the reply. */
function losesText(message: Message | undefined): boolean {
  const { midStep, reason } = notesOf(message);
  return !!midStep && reason !== "interrupted" && writtenIn(message as Message) !== "";
}

function copyOf(message: Message, id: string): Message {
  return { ...abandon(message, notesOf(message).reason ?? "aborted"), id };
}

function writtenIn({ parts }: Message): string {
  return textOf({
    parts: parts.map((part) => (part.type === "reasoning" ? { ...part, type: "text" } : part)),
  });
}
