import { isToolPart, type Message, type MessagePart, notesOf, toolNotesOf } from "../message.js";
import { abandon, isOpen, pendingOf } from "../run/pending.js";

/** A message whose run has died. Calls that wait for an answer, or have one, stay as they are. */
export function recover(message: Message): Message {
  const closed = abandon(message, "interrupted");
  const kept = message.parts.filter((part) => !("unchecked" in part));
  const parts = closed.parts.map((part, index) => {
    const original = kept[index] as MessagePart;
    return !notesOf(message).midStep && outlivesRun(original, message) ? original : settle(part);
  });
  const isWaiting = pendingOf({ ...closed, parts }).length > 0;
  return isWaiting ? { ...message, status: "waiting", parts } : { ...closed, parts };
}

function outlivesRun(part: MessagePart, message: Message): boolean {
  if (!isToolPart(part) || !isOpen(part)) return false;
  const { started, messages } = toolNotesOf(part);
  const isPending = pendingOf({ ...message, parts: [part] }).length > 0;
  return !started && (isPending || part.state === "approval-responded" || !!messages);
}

/** Structured output that was on its way would otherwise spin for ever. */
function settle(part: MessagePart): MessagePart {
  if (part.type !== "data-output") return part;
  const data = part.data as { state?: string } | undefined;
  const isUnfinished = data?.state === "streaming" || data?.state === "pending";
  return isUnfinished ? { ...part, data: { ...data, state: "error" } } : part;
}
