// The machine's smallest steps: changing the thread, and keeping track of senders.

import { applyInChat, type ChatOperation } from "../../thread/chat-rules.js";
import type { Applied, Operation } from "../../thread/state.js";
import { idOf, senderOf } from "./selectors.js";
import type { Sender, Ticket, Transition } from "./state.js";

/** Applies the operation, and commits it to whatever keeps the thread. */
export function change(next: Transition, operation: ChatOperation): void {
  take(next, operation, applyInChat(next.thread, operation));
}

export function take(next: Transition, operation: Operation, { thread, changed }: Applied): void {
  if (thread !== next.thread) next.effects.push({ type: "commit", operation, changed });
  next.thread = thread;
}

export function settle(next: Transition, ...tickets: (Ticket | undefined)[]): void {
  next.effects.push({ type: "settle", tickets });
}

/** The promise of the ticket's action resolves with the run's. */
export function join(next: Transition, ticket: Ticket | undefined): void {
  const { phase } = next;
  if (phase.name !== "running" || !ticket) return settle(next, ticket);
  next.phase = { ...phase, tickets: [...phase.tickets, ticket] };
}

export function updateSender(next: Transition, id: string, fields: Partial<Sender>): void {
  next.senders = next.senders.map((one) => (idOf(one) === id ? { ...one, ...fields } : one));
}

/** Puts a sender's message in the thread's queue, unless it is there. */
export function enqueue(
  next: Transition,
  id: string,
  place: "queued" | "steering" = "queued",
): void {
  const message = senderOf(next, id)?.draft.message;
  if (message) change(next, { op: "queue", message, steer: place === "steering" });
  updateSender(next, id, { place });
}

/** Returns the tickets of the sender's action, for the caller to settle or pass on. */
export function removeSender(next: Transition, id: string): Ticket[] {
  const sender = senderOf(next, id);
  next.senders = next.senders.filter((one) => one !== sender);
  return sender?.tickets ?? [];
}
