// The conversation machine. It decides when a command may act, and `apply` decides what it does.

import type { ChatOperation } from "../../thread/chat-rules.js";
import { change, enqueue, join, removeSender, settle, updateSender } from "./changes.js";
import { command, proceed } from "./commands.js";
import { commit, end, finish, replan, start } from "./runs.js";
import { idOf, senderOf, visibleThread } from "./selectors.js";
import type { Conversation, Effect, Input, Sender, Transition } from "./state.js";

/** Pure: it does no I/O, calls none of the app's code, and changes nothing that it is given. */
export function step(state: Conversation, input: Input): [Conversation, Effect[]] {
  const next: Transition = { ...state, effects: [] };
  handle(next, input);
  const { effects, ...after } = next;
  return [after, effects];
}

function handle(next: Transition, input: Input): void {
  const { phase } = next;
  switch (input.type) {
    case "command": {
      const { draft, command: given } = input;
      if (!draft) return command(next, given);
      // The message takes the ticket along, wherever it has to wait.
      const { ticket, options } = given;
      const sender: Sender = { draft, place: "next", options, tickets: ticket ? [ticket] : [] };
      next.senders = [...next.senders, sender];
      return next.isClosed ? releaseSenders(next) : command(next, { ...given, ticket: undefined });
    }
    case "change":
      return changeAtOnce(next, input.operation);
    case "error":
      if (phase.name === "idle") next.phase = { name: "idle", error: input.error };
      return;
    case "progress":
      if (phase.name === "running") {
        const isStreaming = phase.isStreaming || input.isStreaming;
        // The error on show during a probe is the earlier one, and not this run's.
        const error = phase.probe ? undefined : input.error;
        next.phase = { ...phase, isStreaming, error };
      }
      if (input.messages === visibleThread(next).tree.path) return;
      commit(next);
      change(next, { op: "progress", messages: input.messages });
      return replan(next);
    case "started":
      if (phase.name === "running") next.phase = { ...phase, probe: undefined };
      return;
    case "steered":
      return steered(next, input);
    case "finished":
      return finish(next, input);
    case "proceed":
      return proceed(next, input.mayGoOn);
    case "acquired":
      if (phase.name !== "acquiring" || phase.intent !== input.intent) return;
      next.otherRun = undefined;
      start(next);
      return proceed(next);
    case "step":
      return input.take(next);
    case "leave":
      end(next, input.isClosing ? "close" : "leave");
      settle(next, ...next.deferred.map(({ ticket }) => ticket));
      next.deferred = [];
      next.otherRun = undefined;
      next.isClosed ||= input.isClosing;
      return releaseSenders(next);
  }
}

function changeAtOnce(next: Transition, operation: ChatOperation): void {
  change(next, operation);
  if (operation.op === "unqueue") settle(next, ...removeSender(next, operation.messageId));
  if (operation.op === "attach") {
    const { message } = operation;
    updateSender(next, message.id, { draft: { message } });
  }
  replan(next);
}

/** Unsent messages stay in their thread's queue, and are not sent until the user says so. */
function releaseSenders(next: Transition): void {
  for (const sender of next.senders) {
    if (sender.place === "steered") continue;
    enqueue(next, idOf(sender));
    settle(next, ...removeSender(next, idOf(sender)));
  }
}

function steered(next: Transition, { id, outcome }: Input & { type: "steered" }): void {
  const sender = senderOf(next, id);
  if (sender?.place !== "steering") return;
  if (outcome === "refused" || (outcome === "taken" && next.phase.name !== "running")) {
    enqueue(next, id);
    replan(next);
    return proceed(next);
  }
  for (const ticket of sender.tickets) join(next, ticket);
  updateSender(next, id, { place: "steered", tickets: [] });
  if (outcome === "blocked") changeAtOnce(next, { op: "unqueue", messageId: id });
}
