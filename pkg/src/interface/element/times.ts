import { html, nothing } from "lit";
import { internalsOf } from "../../conversation/chat/internals.js";
import type { Chat } from "../../conversation/chat/types.js";
import { fieldsOf, type Message, notesOf } from "../../shim/message.js";
import { isObject } from "../../shim/run/input.js";
import type { AgentEvent } from "../../shim/run/types.js";
import type { View } from "./view.js";

/**
 * Notes the time on a message as it is sent, and on its reply as that ends. Only the tab that runs
 * hears these events, so two tabs never note different times.
 */
export class Timekeeper {
  #replyId: string | undefined;

  hear(event: AgentEvent, chat: Chat): void {
    if (event.type === "run.start") {
      this.#replyId = event.messageId;
      stamp(internalsOf(chat)?.sentId(), chat);
    } else if (event.type === "run.done" && event.result.status !== "paused") {
      stamp(this.#replyId, chat);
    }
  }
}

function stamp(id: string | undefined, chat: Chat): void {
  const message = chat.getState().messages.findLast((one) => one.id === id);
  // Metadata that is no object has no room for notes.
  if (!message || !isObject(message.metadata ?? {}) || dateOf(message)) return;
  internalsOf(chat)?.note(message.id, { createdAt: Date.now() });
}

/** Apps that come from the AI SDK often keep a `createdAt` of their own. */
function dateOf(message: Message): Date | undefined {
  const given = fieldsOf(message.metadata as { createdAt?: unknown }).createdAt;
  const value = notesOf(message).createdAt ?? given;
  const date = typeof value === "number" || typeof value === "string" ? new Date(value) : undefined;
  return date && !Number.isNaN(date.getTime()) ? date : undefined;
}

export function time(message: Message, { features, locale }: View): unknown {
  const date = features.includes("times") ? dateOf(message) : undefined;
  if (!date) return nothing;
  return html`<time part="time" datetime=${date.toISOString()}>${timeText(date, locale)}</time>`;
}

/** The time of day, with the date if that is not today. */
export function timeText(date: Date, locale: View["locale"]): string {
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(locale, {
    dateStyle: isToday ? undefined : "medium",
    timeStyle: "short",
  });
}
