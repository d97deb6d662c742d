import type { Patch } from "../../generated/types.js";
import { isToolPart, type Message, textOf } from "../message.js";
import type { Display } from "../run/display.js";
import { applyPatches } from "../run/patches.js";
import { isOpen } from "../run/call-state.js";
import { emptyState } from "../run/state.js";

/**
 * Shows a backend's stored conversation, followed by the reply `openId` if that is on show.
 * A message that says the same as its stored copy stays, with all that the backend does not store.
 */
export function showHistory(display: Display, patches: Patch[], openId?: string): void {
  const { messages: shown } = display.read();
  const stored = applyPatches(emptyState(""), patches).messages;
  const reply = shown.filter(({ id }) => id === openId);
  // A snapshot of the reply alone says nothing about what came before it.
  if (stored.length === 0) return;
  const ids = new Set([openId]);
  const merged = stored
    .map((message, index) => (isSame(shown[index], message) ? (shown[index] as Message) : message))
    .filter(({ id }) => ids.size < ids.add(id).size);
  display.update({ messages: [...merged, ...reply] });
}

function isSame(shown: Message | undefined, stored: Message): boolean {
  if (!shown || digestOf(shown) !== digestOf(stored)) return false;
  return hasOpenCall(stored) || !hasOpenCall(shown);
}

function digestOf(message: Message): string {
  const calls = message.parts.filter(isToolPart).map((part) => part.toolCallId);
  return JSON.stringify([message.role, textOf(message).replaceAll("\n", ""), calls]);
}

function hasOpenCall({ parts }: Message): boolean {
  return parts.filter(isToolPart).some(isOpen);
}
