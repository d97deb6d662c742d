// Leaves out of a request's messages what compaction has removed. The core would drop it too, but
// only after it had been copied into wasm and parsed, at every step.

import type { Place } from "../../../generated/types.js";
import {
  isToolPart,
  type Message,
  type MessagePart,
  notesOf,
  toolNotesOf,
  withToolNotes,
} from "../message.js";

/** Longer than the core's note for a pruned output, so that the core still puts that in its place. */
const STUB_LENGTH = 64;
/** Keeps the indexes of later parts. The core reads nothing in it. */
const GAP = { type: "gap" } as unknown as MessagePart;

const pruned = new WeakMap<MessagePart, MessagePart>();

export function withoutCompacted(messages: readonly Message[]): readonly Message[] {
  const latest = messages.findLast((message) => notesOf(message).compaction);
  const { prunedBefore, summarizedBefore } = notesOf(latest).compaction ?? {};
  const recent = changeBefore(summarizedBefore, messages, (parts, isWhole) =>
    isWhole ? [] : parts.map(() => GAP),
  );
  return changeBefore(prunedBefore, recent, (parts) => parts.map(prune));
}

/** Changes the parts of every whole step before `place`. */
function changeBefore(
  place: Place | undefined,
  messages: readonly Message[],
  change: (parts: MessagePart[], isWhole: boolean) => MessagePart[],
): readonly Message[] {
  const last = messages.findIndex(({ id }) => id === place?.messageId);
  if (!place || last < 0) return messages;
  return messages.map((message, index) => {
    const { id, role, parts } = message;
    // System messages and those that a hook adds are never compacted.
    if (index > last || role === "system" || id === "") return message;
    if (index < last) return { ...message, parts: change(parts, true) };
    const end = parts.findLastIndex(({ type }, at) => type === "step-start" && at < place.part);
    if (end < 0) return message;
    return { ...message, parts: [...change(parts.slice(0, end), false), ...parts.slice(end)] };
  });
}

function prune(part: MessagePart): MessagePart {
  if (!isToolPart(part)) return part;
  let short = pruned.get(part);
  if (!short) {
    const { output, errorText } = part as { output?: unknown; errorText?: string };
    const { modelOutput } = toolNotesOf(part);
    const text = typeof output === "string" ? output : JSON.stringify(output);
    const stubs = { output: stub(text), errorText: stub(errorText) };
    short = withToolNotes({ ...part, ...stubs } as typeof part, {
      modelOutput: modelOutput && { text: stub(modelOutput.text) },
    });
    pruned.set(part, short);
  }
  return short;
}

function stub<Text extends string | undefined>(text: Text): Text | string {
  return text && text.length > STUB_LENGTH ? "-".repeat(STUB_LENGTH) : text;
}
