// What each of the app's commands does, in each phase.

import { isQueueDue, queuedIn } from "../../thread/queue.js";
import { change, enqueue, join, removeSender, settle } from "./changes.js";
import { begin, commit, end, replan } from "./runs.js";
import { idOf, isBusy, probeOf, senderOf, visibleThread } from "./selectors.js";
import type { Command, Sender, Transition } from "./state.js";

export function command(next: Transition, given: Command): void {
  const { phase } = next;
  if (next.isClosed) return settle(next, given.ticket);
  // From the moment that a run is told to end, commands act as if it had. So one that a listener
  // gives, while the run's last events are on their way, does what it would from a timer.
  const isEnding = isBusy(next) ? "ending" in phase && phase.ending : next.deferred.length > 0;
  if (isEnding) defer(next, given);
  else if (isBusy(next)) commandWhileBusy(next, given);
  else perform(next, given);
}

/** Takes up the deferred commands, and then the queue. */
export function proceed(next: Transition, mayGoOn = false): void {
  const { deferred } = next;
  next.deferred = [];
  for (const waiting of deferred) command(next, waiting);
  if (next.phase.name !== "idle" || next.isClosed) return;
  if (mayGoOn) next.later?.decide(next);
  else sendNextQueued(next);
}

export function defer(next: Transition, given: Command): void {
  next.deferred = [...next.deferred, given];
}

function sendNextQueued(next: Transition): void {
  const sender = next.senders.find(({ place }) => place === "queued");
  if (sender && isQueueDue(next.thread)) begin(next, { type: "send", id: idOf(sender) });
}

function perform(next: Transition, given: Command): void {
  switch (given.type) {
    case "reply":
    case "switchBranch":
      return next.later?.perform(next, given);
    case "sendQueued":
      if (!queuedIn(next.thread, given.id)) break;
      // The rest follow, whoever queued them.
      next.senders = [...foreignSenders(next), ...next.senders];
      return begin(next, { ...given, type: "send" });
    case "setMessages":
      change(next, { op: "setMessages", messages: given.messages });
      next.replies = [];
      break;
    case "stop":
      if (next.phase.name === "deciding") next.phase = { name: "idle" };
      break;
    case "stopped":
      break;
    default:
      begin(next, given);
      // A new message that had to join the queue has released it.
      if (given.type === "send" && next.phase.name === "idle") sendNextQueued(next);
      return;
  }
  settle(next, given.ticket);
}

function foreignSenders(next: Transition): Sender[] {
  return next.thread.queue
    .filter(({ message }) => !senderOf(next, message.id))
    .map(({ message }) => ({ draft: { message }, place: "queued", tickets: [] }));
}

function commandWhileBusy(next: Transition, given: Command): void {
  const { phase } = next;
  switch (given.type) {
    case "send":
      // The chat looks idle, so the message only waits for the backend's answer.
      if (probeOf(phase)) return sendWhileBusy(next, { ...given, whenBusy: "queue" });
      if (given.whenBusy === "interrupt") break;
      return sendWhileBusy(next, given);
    case "reply":
      // The call may not be pending yet: `onToolCall` comes before the pause.
      return defer(next, given);
    case "resume":
      if (phase.name === "running") return join(next, given.ticket);
      return defer(next, given.when === "unfinished" ? { ...given, when: "cut-off" } : given);
    case "adopt":
    case "stopped":
      return settle(next, given.ticket);
    case "setMessages": {
      // A run can go on as long as the message that it is writing, or answering, stays as it is.
      const last = given.messages.at(-1);
      const current = visibleThread(next).tree.path.at(-1);
      if (!last || last.id !== current?.id || last.parts !== current.parts) break;
      commit(next);
      change(next, { op: "setMessages", messages: given.messages });
      return replan(next);
    }
  }
  end(next, "stop");
  defer(next, given.type === "stop" ? { ...given, type: "stopped" } : given);
}

function sendWhileBusy(next: Transition, { id, whenBusy }: Command & { type: "send" }): void {
  const { name } = next.phase;
  if (whenBusy === "drop") return settle(next, ...removeSender(next, id));
  const isSteer = whenBusy === "steer" && name !== "following";
  enqueue(next, id, isSteer ? "steering" : "queued");
  replan(next);
  const draft = senderOf(next, id)?.draft;
  if (draft && isSteer && name === "running") next.effects.push({ type: "steer", draft });
}
