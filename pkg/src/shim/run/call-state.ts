// The lifecycle of a tool call. `src/call_state.rs` is the same in Rust, and the tests of both
// read the cases in `tests/fixtures/call-states.json`.

import type { CloseReason } from "../../../generated/types.js";
import {
  type Message,
  notesOf,
  type Subagent,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../message.js";

/** A part's `state` and its notes, read together. */
export type CallState =
  /** The input is still arriving. */
  | "streaming"
  /** The input is whole, and nothing has been done with it. */
  | "ready"
  | "needs-approval"
  /** A question, or a tool that the page runs. */
  | "needs-answer"
  /** The user has decided, and no run has acted on that yet. */
  | "approved"
  | "declined"
  /** A sub-agent that has done part of its work, and can go on from its transcript. */
  | "paused"
  /** It may have started, and has no result. */
  | "running"
  /** The user's output or error is in the part, and no run has taken it up yet. */
  | "answered"
  | "succeeded"
  | "failed"
  | "denied"
  /** Closed with an unknown outcome. A resumed run repeats it only if its tool is idempotent. */
  | "interrupted";

/** The `errorText` of a closed call, which the model reads. Programs use `closeReasonOf`. */
export const CLOSE_TEXTS: Record<CloseReason, string> = {
  cancelled: "The call was cancelled before the tool ran.",
  "not-run": "The tool was not run, because the run ended first.",
  "cut-short": "The tool was not run, because its input was cut short.",
  interrupted:
    "The tool was interrupted before it returned. Its outcome is unknown: it may have taken effect.",
};

/**
 * Give `message` where it may come from another library, or from a backend that was running.
 * Another library's message has no status, and its open calls are the page's to answer.
 */
export function callStateOf(part: ToolPart, message?: Message): CallState {
  const { asked, started, replied, interrupted, messages } = toolNotesOf(part);
  if (!isOpen(part)) {
    if (part.state === "output-denied") return "denied";
    if (replied) return "answered";
    if (part.state === "output-available") return "succeeded";
    return interrupted ? "interrupted" : "failed";
  }
  if (part.state === "input-streaming") return "streaming";
  if (part.state === "approval-requested") return "needs-approval";
  if (part.approval?.approved === false) return "declined";
  const isForeign =
    message && !message.status && !part.toolMetadata?.millrace && !part.providerExecuted;
  if (part.state === "input-available" && (asked || isForeign)) return "needs-answer";
  // An open call with an output is reporting progress.
  if (started || part.state.startsWith("output-")) return "running";
  if (messages) return "paused";
  if (part.approval?.approved === true) return "approved";
  return notesOf(message).backendRunning ? "running" : "ready";
}

/** Whether the call has no result yet. */
export function isOpen(part: ToolPart): boolean {
  return !part.state.startsWith("output-") || ("preliminary" in part && part.preliminary === true);
}

export function waitsForUser(state: CallState): boolean {
  return state === "needs-approval" || state === "needs-answer";
}

/** Whether the call holds a user's decision or output that no run has acted on. */
export function hasUnsentAnswer(state: CallState): boolean {
  return state === "approved" || state === "declined" || state === "answered";
}

/** Gives an open call a result, because no run will. Any other call is returned as it is. */
export function closeCall(part: ToolPart, message?: Message): ToolPart {
  if (!isOpen(part)) return part;
  const state = callStateOf(part, message);
  if (state === "declined") return { ...part, state: "output-denied" } as ToolPart;
  const { messages, subagent, deferred } = toolNotesOf(part);
  const mayHaveActed = state === "running" || messages || deferred;
  const closed = mayHaveActed ? "interrupted" : "cancelled";
  const result: Record<string, unknown> = { ...part, state: "output-error" };
  result.errorText = CLOSE_TEXTS[closed];
  delete result.output;
  delete result.preliminary;
  if (!part.approval?.approved) delete result.approval;
  if (state === "streaming") delete result.input;
  return withToolNotes(result as ToolPart, {
    closed,
    ...(mayHaveActed && { interrupted: true }),
    ...(subagent && { subagent: stopSubagent(subagent) }),
  });
}

/** A paused one keeps its calls open, since a run that was cut off goes on with them. */
function stopSubagent(subagent: Subagent): Subagent {
  const errorText = "The sub-agent ended before this call returned.";
  const tools = subagent.tools?.map((call) =>
    call.state.startsWith("output-") || subagent.status === "paused"
      ? call
      : { ...call, state: "output-error" as const, errorText },
  );
  return { ...subagent, status: "aborted", tools };
}
