// The conversation machine: the one owner of a chat's tree, unsent input, replies and selection.

import { notesOf, withNotes } from "../../../shim/message.js";
import type { ThreadNews } from "../../thread/backend.js";
import { pathTo, withMessage, withPath } from "../../thread/tree.js";
import { answer, command, defer, join, place, proceed } from "./commands.js";
import { wasCut } from "./plan.js";
import { begin, cancel, changeUnsent, commit, end, finish, replan, settle, start } from "./runs.js";
import { idOf, isBusy, visibleTree } from "./selectors.js";
import type { Conversation, Effect, Input, Transition, Unsent } from "./state.js";

/** Pure: it does no I/O, calls none of the app's code, and changes nothing that it is given. */
export function step(state: Conversation, input: Input): [Conversation, Effect[]] {
  const next: Transition = { ...state, effects: [] };
  handle(next, input);
  next.isHeld &&= next.unsent.some((entry) => entry.place !== "next");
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
      const entry: Unsent = { draft, place: "next", options, tickets: ticket ? [ticket] : [] };
      next.unsent = [...next.unsent, entry];
      return next.isClosed ? queueUnsent(next) : command(next, { ...given, ticket: undefined });
    }
    case "removeQueued":
      changeUnsent(next, (entry) => (input.ids.includes(idOf(entry)) ? undefined : entry));
      return;
    case "note":
      next.tree = withMessage(next.tree, input.id, (message) => {
        const noted = withNotes(message, input.notes);
        const notes = notesOf(noted) as Record<string, unknown>;
        for (const name in notes) if (notes[name] === undefined) delete notes[name];
        return noted;
      });
      return replan(next);
    case "select":
      next.selection = { ...next.selection, ...input.selection };
      return;
    case "error":
      if (phase.name === "idle") next.phase = { name: "idle", error: input.error };
      return;
    case "decided":
      if (phase !== input.phase) return settle(next, input.resume.ticket);
      next.phase = { name: "idle" };
      if (input.isWanted) begin(next, input.resume);
      else settle(next, input.resume.ticket);
      return proceed(next);
    case "attached": {
      const { message } = input;
      changeUnsent(next, (one) =>
        idOf(one) === message.id ? { ...one, draft: { message } } : one,
      );
      const path = next.tree.path.map((one) =>
        one.id === message.id ? { ...one, parts: message.parts } : one,
      );
      next.tree = withPath(next.tree, path);
      return replan(next);
    }
    case "progress":
      if (phase.name === "running") {
        const isStreaming = phase.isStreaming || input.isStreaming;
        // The error on show during a probe is the earlier one, and not this run's.
        const error = phase.probe ? undefined : input.error;
        next.phase = { ...phase, isStreaming, error };
      }
      if (input.messages === visibleTree(next).path) return;
      commit(next);
      next.tree = withPath(next.tree, input.messages, "delete");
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
      start(next, input.spareId);
      return proceed(next);
    case "news":
      return takeNews(next, input.news);
    case "leave":
      end(next, input.isClosing ? "close" : "leave");
      settle(next, ...next.deferred.map(({ ticket }) => ticket));
      next.deferred = [];
      next.otherRun = undefined;
      next.isClosed ||= input.isClosing;
      return queueUnsent(next);
  }
}

/** Unsent input stays with its thread, and is not sent until the user says so. */
function queueUnsent(next: Transition): void {
  changeUnsent(next, (entry) => {
    settle(next, ...entry.tickets);
    const place = entry.place === "steered" ? "steered" : "queued";
    return { ...entry, place, tickets: [], isForeign: true };
  });
}

function steered(next: Transition, { id, outcome }: Input & { type: "steered" }): void {
  const entry = next.unsent.find((one) => idOf(one) === id);
  if (entry?.place !== "steering") return;
  if (outcome === "refused" || (outcome === "taken" && next.phase.name !== "running")) {
    place(next, id, "queued");
    return proceed(next);
  }
  for (const ticket of entry.tickets) join(next, { ticket });
  const taken: Unsent[] = outcome === "taken" ? [{ ...entry, place: "steered", tickets: [] }] : [];
  next.unsent = next.unsent.flatMap((one) => (one === entry ? taken : one));
}

function takeNews(next: Transition, news: ThreadNews): void {
  const { phase, replies, otherRun: runBefore } = next;
  const { otherRun, hasLostReplies } = news;
  const isOpened = news.openedId !== undefined;
  next.tree = news.tree;
  next.selection = news.selection;
  next.otherRun = otherRun;
  takeQueue(next, news);
  if (isOpened || hasLostReplies || news.tree.path.at(-1)?.status === "complete") next.replies = [];

  if (phase.name === "acquiring") {
    const { intent, isCommitted } = phase;
    const givesWay = otherRun !== undefined && (intent.type === "send" || intent.type === "resume");
    if (hasLostReplies && otherRun === undefined) for (const reply of replies) answer(next, reply);
    if (!givesWay) {
      // A plan that is no longer worked out again must still end with the message that it answers.
      const path = isCommitted ? pathTo(next.tree, phase.plan.tree.path.at(-1)?.id ?? "") : [];
      if (path.length > 0) next.tree = withPath(next.tree, path);
      replan(next);
    } else {
      cancel(next);
      if (intent.type === "resume") defer(next, intent);
      else if (isCommitted) defer(next, { ...intent, type: "resume", when: "cut-off" });
      else {
        place(next, intent.id, "queued");
        settle(next, intent.ticket);
      }
    }
  } else if (phase.name !== "running") {
    if (otherRun !== undefined && otherRun !== runBefore) next.phase = { name: "following" };
    if (otherRun === undefined && (isOpened || phase.name === "following")) {
      next.phase = { name: "idle" };
      next.isHeld ||= wasCut(next.tree.path.at(-1));
    }
  }
  // The first answer to a call counts. Ours are given again for the calls that are still open.
  if (hasLostReplies && next.phase.name !== "acquiring") {
    next.deferred = [
      ...replies.map((reply) => ({ type: "reply" as const, reply })),
      ...next.deferred,
    ];
  }
  if (news.hasOrphanRun && next.traits.reattaches && !isBusy(next)) {
    defer(next, { type: "resume", when: "unfinished", rejoin: true });
  }
  proceed(next);
}

/** A message that is no longer in the stored queue was sent or removed by another tab. */
function takeQueue(next: Transition, { queue, openedId }: ThreadNews): void {
  const known = new Map(next.unsent.map((entry) => [idOf(entry), entry]));
  if (openedId !== undefined) next.isHeld = false;
  next.unsent = queue.map((message): Unsent => {
    const entry = known.get(message.id);
    known.delete(message.id);
    if (!entry) return { draft: { message }, place: "queued", tickets: [], isForeign: true };
    return entry.draft.message === message ? entry : { ...entry, draft: { message } };
  });
  for (const { tickets } of known.values()) for (const ticket of tickets) join(next, { ticket });
}
