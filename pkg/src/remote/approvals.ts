// An approved call is marked as started before it is posted, so that it is never sent twice.

import {
  isToolPart,
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../message.js";
import { isOpen } from "../run/pending.js";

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
    const { messages, always, ...notes } = toolNotesOf(part);
    const child = messages?.at(-1);
    if (messages && child) {
      return withToolNotes(part, { messages: [...messages.slice(0, -1), withoutApprovals(child)] });
    }
    const approval: Record<string, unknown> = { ...part.approval };
    delete approval.approved;
    delete approval.reason;
    const metadata = always && { toolMetadata: { ...part.toolMetadata, millrace: notes } };
    return { ...part, ...metadata, state: "approval-requested", approval } as ToolPart;
  });
}

function willStart(part: ToolPart): boolean {
  const { started, messages } = toolNotesOf(part);
  if (started || !isOpen(part)) return false;
  return messages ? approvedIn(messages.at(-1)).length > 0 : part.approval?.approved === true;
}
