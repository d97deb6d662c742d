// Changes to the display that do not come from a stream.

import {
  isToolPart,
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../message.js";
import { callStateOf } from "../run/call-state.js";
import { withdrawApproval } from "../run/stored-calls.js";
import { childOf } from "../run/pending.js";
import type { Abilities } from "../run/state.js";
import type { ActiveRun } from "../run/active-run.js";

export function showAbility(
  display: ActiveRun["display"],
  name: keyof Abilities,
  has: boolean,
): void {
  const { abilities } = display.read();
  if (abilities[name] !== has) display.update({ abilities: { ...abilities, [name]: has } });
}

export function replaceMessage({ display }: ActiveRun, message: Message): void {
  const { messages } = display.read();
  display.update({ messages: messages.map((it) => (it.id === message.id ? message : it)) });
}

/**
 * Marks the calls that a resume will start, and returns their ids. The mark is made before an
 * approval is posted, so that it is never posted twice.
 */
export function markStarted(activeRun: ActiveRun): string[] {
  const calls = activeRun.resumed?.parts.filter(isToolPart).filter(willStart) ?? [];
  const mark = (part: ToolPart): ToolPart =>
    calls.includes(part) ? withToolNotes(part, { started: true }) : part;
  if (calls.length > 0) replaceMessage(activeRun, mapToolParts(activeRun.resumed as Message, mark));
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
