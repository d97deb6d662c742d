// Who approved a call, as far as the run can be sure of that.

import { type Author, toolNotesOf, type ToolPart } from "../message.js";
import type { RunContext } from "./context.js";

/** A stored thread has noted who answered. A posted history could say anything, so its poster counts. */
export function approvedBy({ activeRun, lineage }: RunContext, part: ToolPart): Author | undefined {
  let lead = activeRun;
  while (lead.request.parent) lead = lead.request.parent;
  const { surface, isHistoryChecked } = lead.request;
  if (!part.approval?.approved) return undefined;
  return surface === "handler" && !isHistoryChecked ? lineage.author : toolNotesOf(part).author;
}

/** Only a handler knows roles. Anywhere else the app's own code has answered for this one. */
export function isApprovedAs(role: string, run: RunContext, part: ToolPart): boolean {
  if (!part.approval?.approved || toolNotesOf(part).approver !== role) return false;
  return run.activeRun.request.surface !== "handler" || approvedBy(run, part)?.role === role;
}
