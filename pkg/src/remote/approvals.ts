// An approved call is marked as started before it is posted, so that it is never sent twice.

import {
  isToolPart,
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../message.js";
import { callStateOf, withdrawApproval } from "../run/call-state.js";
import { childOf } from "../run/pending.js";

/** The calls that a resume will set off: approved ones, and sub-agents that hold one. */
export function approvedIn(message: Message | undefined): string[] {
  const calls = message?.parts.filter(isToolPart) ?? [];
  return calls.filter(willStart).map((part) => part.toolCallId);
}

export function markStarted(message: Message): Message {
  return mapToolParts(message, (part) =>
    willStart(part) ? withToolNotes(part, { started: true }) : part,
  );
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

function willStart(part: ToolPart): boolean {
  return callStateOf(part) === "approved" || approvedIn(childOf(part)).length > 0;
}
