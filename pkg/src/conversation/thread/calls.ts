// Changes to the calls of a reply, those of its sub-agents included.

import { MillraceError } from "../../shim/error.js";
import {
  type Author,
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../../shim/message.js";
import { pendingOf } from "../../shim/run/pending.js";

export function forbidden(message: string): MillraceError {
  return new MillraceError({ code: "bad_request", message, status: 403, retryable: false });
}

export function changeCalls(
  message: Message,
  callIds: readonly string[],
  change: (part: ToolPart) => ToolPart,
): Message {
  return mapToolParts(message, (part) => {
    if (callIds.includes(part.toolCallId)) return change(part);
    const transcript = toolNotesOf(part).messages ?? [];
    const child = transcript.at(-1);
    const changed = child && changeCalls(child, callIds, change);
    if (!changed || changed === child) return part;
    return withToolNotes(part, { messages: [...transcript.slice(0, -1), changed] });
  });
}

/** Notes who gave the answers that `after` has and `before` lacks. `always` gives more than it names. */
export function withAnswerer(
  before: Message,
  after: Message,
  { author, now }: { author?: Author; now: number },
): Message {
  const waiting = new Set(pendingOf(after).map(({ kind, toolCallId }) => `${kind} ${toolCallId}`));
  const answered = pendingOf(before).filter(
    ({ kind, toolCallId }) => !waiting.has(`${kind} ${toolCallId}`),
  );
  return changeCalls(
    after,
    answered.map(({ toolCallId }) => toolCallId),
    (part) => withToolNotes(part, { ...(author && { author }), answeredAt: now }),
  );
}
