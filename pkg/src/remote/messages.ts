// Changes to the display that do not come from a stream.

import type { RemoteEffect, Usage } from "../../generated/types.js";
import {
  isToolPart,
  mapToolParts,
  type Message,
  notesOf,
  textOf,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../message.js";
import { callStateOf, isOpen, withdrawApproval } from "../run/call-state.js";
import { applyPatches } from "../run/patches.js";
import { childOf } from "../run/pending.js";
import { type Abilities, emptyState } from "../run/state.js";
import type { Turn } from "../run/turn.js";

export function showAbility(display: Turn["display"], name: keyof Abilities, has: boolean): void {
  const { abilities } = display.read();
  if (abilities[name] !== has) display.update({ abilities: { ...abilities, [name]: has } });
}

export function replaceMessage({ display }: Turn, message: Message): void {
  const { messages } = display.read();
  display.update({ messages: messages.map((it) => (it.id === message.id ? message : it)) });
}

/**
 * Marks the calls that a resume will start, and returns their ids. The mark is made before an
 * approval is posted, so that it is never posted twice.
 */
export function markStarted(turn: Turn): string[] {
  const calls = turn.resumed?.parts.filter(isToolPart).filter(willStart) ?? [];
  const mark = (part: ToolPart): ToolPart =>
    calls.includes(part) ? withToolNotes(part, { started: true }) : part;
  if (calls.length > 0) replaceMessage(turn, mapToolParts(turn.resumed as Message, mark));
  return calls.map((part) => part.toolCallId);
}

/** Puts approved calls back to pending. */
export function withoutApprovals(message: Message): Message {
  return mapToolParts(message, (part) => {
    if (!willStart(part)) return part;
    const child = childOf(part);
    if (!child) return withdrawApproval(part);
    const earlier = toolNotesOf(part).messages?.slice(0, -1) ?? [];
    return withToolNotes(part, { messages: [...earlier, withoutApprovals(child)] });
  });
}

/** For posting. A terminal can be large, and neither a model nor a signature needs it. */
export function withoutShell(message: Message): Message {
  return mapToolParts(message, (part) => {
    const { shell, messages } = toolNotesOf(part);
    if (!shell && !messages) return part;
    return withToolNotes(part, { shell: undefined, messages: messages?.map(withoutShell) });
  });
}

/** An approved call, or a sub-agent that holds one. */
function willStart(part: ToolPart): boolean {
  const inner = childOf(part)?.parts.filter(isToolPart) ?? [];
  return callStateOf(part) === "approved" || inner.some(willStart);
}

/**
 * Shows a backend's stored conversation, followed by the reply `openId` if that is on show.
 * A message that says the same as its stored copy stays, with all that the backend does not store.
 */
export function showHistory(
  display: Turn["display"],
  { patches, usage }: RemoteEffect & { effect: "history" },
  openId?: string,
): void {
  const { messages: shown } = display.read();
  const stored = applyPatches(emptyState(""), patches).messages;
  if (stored.length === 0) return;
  const ids = new Set([openId]);
  const merged = stored
    .map((message, index) => (isSame(shown[index], message) ? (shown[index] as Message) : message))
    .filter(({ id }) => ids.size < ids.add(id).size);
  display.update({ messages: [...merged, ...shown.filter(({ id }) => id === openId)] });
  if (usage) addUsage(display, usage);
}

function isSame(shown: Message | undefined, stored: Message): boolean {
  const digestOf = (message: Message): string => {
    const calls = message.parts.filter(isToolPart).map((part) => part.toolCallId);
    return JSON.stringify([message.role, textOf(message).replaceAll("\n", ""), calls]);
  };
  const hasOpenCall = ({ parts }: Message): boolean => parts.filter(isToolPart).some(isOpen);
  if (!shown || digestOf(shown) !== digestOf(stored)) return false;
  return hasOpenCall(stored) || !hasOpenCall(shown);
}

/** Stored messages have no usage, so the last reply takes what the others do not account for. */
function addUsage(display: Turn["display"], total: Usage): void {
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
