// Shows the conversation that a backend has stored.

import type { RemoteEffect, Usage } from "../../../generated/types.js";
import { isToolPart, type Message, notesOf, textOf, withNotes } from "../message.js";
import { isOpen } from "../run/call-state.js";
import { applyPatches } from "../run/patches.js";
import { emptyState } from "../run/state.js";
import type { ActiveRun } from "../run/active-run.js";
import { uniqueBy } from "../unique.js";

/**
 * Shows a backend's stored conversation, followed by the reply `openId` if that is on show.
 * A message that says the same as its stored copy stays, with all that the backend does not store.
 */
export function showHistory(
  display: ActiveRun["display"],
  { patches, usage }: RemoteEffect & { effect: "history" },
  openId?: string,
): void {
  const { messages: shown } = display.read();
  const stored = applyPatches(emptyState(""), patches).messages;
  if (stored.length === 0) return;
  const kept = stored.map((message, index) =>
    isSame(shown[index], message) ? (shown[index] as Message) : message,
  );
  const merged = uniqueBy(kept, ({ id }) => id).filter(({ id }) => id !== openId);
  display.update({ messages: [...merged, ...shown.filter(({ id }) => id === openId)] });
  if (usage) addUsage(display, usage);
}

function isSame(shown: Message | undefined, stored: Message): boolean {
  const digestOf = (message: Message): string => {
    // A call that stands for an AG-UI interrupt is ours, and no backend stores it.
    const calls = message.parts
      .filter(isToolPart)
      .filter((part) => !part.callProviderMetadata?.agui?.isInterrupt)
      .map((part) => part.toolCallId);
    return JSON.stringify([message.role, textOf(message).replaceAll("\n", ""), calls]);
  };
  const hasOpenCall = ({ parts }: Message): boolean => parts.filter(isToolPart).some(isOpen);
  if (!shown || digestOf(shown) !== digestOf(stored)) return false;
  return hasOpenCall(stored) || !hasOpenCall(shown);
}

/** Stored messages have no usage, so the last reply takes what the others do not account for. */
function addUsage(display: ActiveRun["display"], total: Usage): void {
  const { messages, usage } = display.read();
  const reply = messages.findLast(({ role }) => role === "assistant");
  const own = { ...notesOf(reply).usage };
  const names = Object.keys(total) as (keyof Usage & `${string}Tokens`)[];
  const missing = names.filter((name) => (total[name] ?? 0) > (usage[name] ?? 0));
  if (!reply || missing.length === 0) return;
  for (const name of missing)
    own[name] = (own[name] ?? 0) + (total[name] ?? 0) - (usage[name] ?? 0);
  const counted = withNotes(reply, { usage: own });
  display.update({ messages: messages.map((shown) => (shown === reply ? counted : shown)) });
}
