// What is asked only of calls that have been stored, imported or closed.

import type { CloseReason } from "../../../generated/types.js";
import { type ToolNotes, toolNotesOf, type ToolPart } from "../message.js";
import { type CallState, CLOSE_TEXTS, waitsForUser } from "./call-state.js";

/** Whether an open call stays as it is when its run dies, since a later run can take it up. */
export function outlivesRun(state: CallState): boolean {
  return waitsForUser(state) || state === "approved" || state === "declined" || state === "paused";
}

/** Why Millrace gave the call a result in its tool's place, if it did. */
export function closeReasonOf(part: ToolPart): CloseReason | undefined {
  if (part.state !== "output-error") return undefined;
  const { closed, interrupted } = toolNotesOf(part);
  if (closed) return closed;
  if (interrupted) return "interrupted";
  // Format 1 stored only the sentence.
  const reasons = Object.keys(CLOSE_TEXTS) as CloseReason[];
  return reasons.find((reason) => CLOSE_TEXTS[reason] === part.errorText);
}

/** Makes an approved call wait for its approval again. */
export function withdrawApproval(part: ToolPart): ToolPart {
  const approval: Record<string, unknown> = { ...part.approval };
  delete approval.approved;
  delete approval.reason;
  const asking = { ...part, state: "approval-requested", approval } as ToolPart;
  return withoutToolNote(withoutToolNote(asking, "always"), "correction");
}

function withoutToolNote(part: ToolPart, name: keyof ToolNotes): ToolPart {
  const { [name]: note, ...millrace } = toolNotesOf(part);
  if (note === undefined) return part;
  return { ...part, toolMetadata: { ...part.toolMetadata, millrace } } as object as ToolPart;
}
