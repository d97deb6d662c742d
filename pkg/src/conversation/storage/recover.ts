import { isToolPart, type Message, type MessagePart, notesOf } from "../../shim/message.js";
import { callStateOf } from "../../shim/run/call-state.js";
import { outlivesRun } from "../../shim/run/stored-calls.js";
import { abandon, pendingOf } from "../../shim/run/pending.js";

/** A message whose run has died. Calls that wait for an answer, or have one, stay as they are. */
export function recover(message: Message): Message {
  const closed = abandon(message, "interrupted");
  const kept = message.parts.filter((part) => !("unchecked" in part));
  const parts = closed.parts.map((part, index) => {
    const original = kept[index] as MessagePart;
    const isKept = isToolPart(original) && outlivesRun(callStateOf(original, message));
    return isKept && !notesOf(message).midStep ? original : settle(part);
  });
  const isWaiting = pendingOf({ ...closed, parts }).length > 0;
  return isWaiting ? { ...message, status: "waiting", parts } : { ...closed, parts };
}

/** Structured output that was on its way would otherwise spin for ever. */
function settle(part: MessagePart): MessagePart {
  if (part.type !== "data-output") return part;
  const data = part.data as { state?: string } | undefined;
  const isUnfinished = data?.state === "streaming" || data?.state === "pending";
  return isUnfinished ? { ...part, data: { ...data, state: "error" } } : part;
}
