// What each of the app's commands does, in each phase.

import type { Message } from "../../../shim/message.js";
import { abandon, applyReplies, pendingOf } from "../../../shim/run/pending.js";
import type { Reply } from "../../../shim/run/types.js";
import { withBranch, withPath } from "../../thread/tree.js";
import { begin, changeUnsent, commit, end, replan, settle } from "./runs.js";
import { idOf, isBusy, probeOf, visibleTree } from "./selectors.js";
import type { Command, Transition, Unsent } from "./state.js";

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
  const last = next.tree.path.at(-1);
  if (next.phase.name !== "idle" || next.isClosed) return;
  if (mayGoOn) return decide(next, {});
  // A new message would cancel the calls that wait.
  if (next.isHeld || last?.status === "waiting" || pendingOf(last).length > 0) return;
  const entry = next.unsent.find(({ place, isForeign }) => place === "queued" && !isForeign);
  if (entry) begin(next, { type: "send", id: idOf(entry) });
}

/** A message that says `running` while no run writes it would spin for ever. */
export function closeIfRunning(message: Message): Message {
  return message.status === "running" ? abandon(message, "interrupted") : message;
}

/** Applies an answer, unless its call no longer waits for one of its kind. */
export function answer(next: Transition, reply: Reply): boolean {
  const { path } = next.tree;
  const call = pendingOf(path.at(-1)).find(({ toolCallId }) => toolCallId === reply.toolCallId);
  const isDecision = "approved" in reply && typeof reply.approved === "boolean";
  if (!call || (call.kind === "approval" ? !isDecision : "approved" in reply)) return false;
  next.tree = withPath(next.tree, applyReplies(path, [reply]));
  next.replies = [...next.replies, reply];
  return true;
}

export function place(next: Transition, id: string, where: Unsent["place"]): void {
  changeUnsent(next, (entry) => (idOf(entry) === id ? { ...entry, place: where } : entry));
}

export function defer(next: Transition, given: Command): void {
  next.deferred = [...next.deferred, given];
}

function perform(next: Transition, given: Command): void {
  switch (given.type) {
    case "reply":
      if (answer(next, given.reply) && pendingOf(next.tree.path.at(-1)).length === 0) {
        return decide(next, given);
      }
      break;
    case "sendQueued":
      if (!next.unsent.some((entry) => idOf(entry) === given.id)) break;
      // The rest follow, whoever queued them.
      changeUnsent(next, (entry) => ({ ...entry, isForeign: false }));
      next.isHeld = false;
      return begin(next, { ...given, type: "send" });
    case "setMessages":
      next.tree = withPath(next.tree, given.messages.map(closeIfRunning), "prune");
      next.replies = [];
      break;
    case "switchBranch":
      if (next.tree.nodes.has(given.id)) next.tree = withBranch(next.tree, given.id);
      next.replies = [];
      break;
    case "stop":
      if (next.phase.name === "deciding") next.phase = { name: "idle" };
      break;
    case "stopped":
      break;
    default:
      return begin(next, given);
  }
  settle(next, given.ticket);
}

function commandWhileBusy(next: Transition, given: Command): void {
  const { phase } = next;
  switch (given.type) {
    case "send":
      // The chat looks idle, so the message only waits for the backend's answer.
      if (probeOf(phase)) return place(next, given.id, "queued");
      if (given.whenBusy === "interrupt") break;
      return sendWhileBusy(next, given);
    case "reply":
      // The call may not be pending yet: `onToolCall` comes before the pause.
      return defer(next, given);
    case "resume":
      if (phase.name === "running") return join(next, given);
      return defer(next, given.when === "unfinished" ? { ...given, when: "cut-off" } : given);
    case "adopt":
    case "stopped":
      return settle(next, given.ticket);
    case "setMessages": {
      // A run can go on as long as the message that it is writing, or answering, stays as it is.
      const [last, current] = [given.messages.at(-1), visibleTree(next).path.at(-1)];
      if (!last || last.id !== current?.id || last.parts !== current.parts) break;
      commit(next);
      next.tree = withPath(next.tree, given.messages, "prune");
      return replan(next);
    }
  }
  end(next, "stop");
  defer(next, given.type === "stop" ? { ...given, type: "stopped" } : given);
}

function sendWhileBusy(next: Transition, { id, whenBusy }: Command & { type: "send" }): void {
  const { name } = next.phase;
  if (whenBusy === "drop") return changeUnsent(next, (one) => (idOf(one) === id ? undefined : one));
  const isSteer = whenBusy === "steer" && name !== "following";
  place(next, id, isSteer ? "steering" : "queued");
  const draft = next.unsent.find((entry) => idOf(entry) === id)?.draft;
  if (draft && isSteer && name === "running") next.effects.push({ type: "steer", draft });
}

/** The command's promise resolves with the run's. */
export function join(next: Transition, { ticket }: Pick<Command, "ticket">): void {
  const { phase } = next;
  if (phase.name !== "running" || !ticket) return settle(next, ticket);
  next.phase = { ...phase, tickets: [...phase.tickets, ticket] };
}

function decide(next: Transition, { options, ticket }: Pick<Command, "options" | "ticket">): void {
  const after = next.tree.path.at(-1);
  const phase = (next.phase = { name: "deciding" });
  const resume = { type: "resume", when: "answered", after, options, ticket } as const;
  next.effects.push({ type: "decide", phase, resume });
}
