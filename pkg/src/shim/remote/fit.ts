// Makes a posted history fit a handler's limits. What is on show and stored does not change.

import { isToolPart, type Message, type MessagePart, notesOf, toolNameOf } from "../message.js";

/** Leaves room for the rest of the body, and spares the next turns a new cut each. */
const SHARE = 0.9;
/** Leaving out a smaller call or file would gain little. */
const LARGE_PART = 1_000;

export interface HistoryLimits {
  bytes: number;
  messages: number;
}

export function bytesOf(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

/**
 * Leaves out the oldest large calls and files, and then the oldest messages. The last message goes
 * whole. Returns `messages` itself if they fit, or if no cut would make them.
 */
export function fitHistory(messages: Message[], limits: HistoryLimits): Message[] {
  let size = bytesOf(messages);
  if (size <= limits.bytes && messages.length <= limits.messages) return messages;
  if (bytesOf(messages.slice(-1)) > limits.bytes) return messages;
  const target = limits.bytes * SHARE;

  // A note takes the place of each, since a summary names the parts that it covers by their index.
  const shrink = (part: MessagePart): MessagePart => {
    const name = isToolPart(part)
      ? `call of ${toolNameOf(part)}`
      : part.type === "file" && `file ${part.filename ?? part.mediaType}`;
    const bytes = name && size > target ? bytesOf(part) : 0;
    if (bytes < LARGE_PART) return part;
    const note = {
      type: "text",
      text: `[An earlier ${name} was left out to save space.]`,
    } as const;
    size -= bytes - bytesOf(note);
    return note;
  };
  const shrunk = messages.map((message, index) =>
    size > target && index < messages.length - 1
      ? { ...message, parts: message.parts.map(shrink) }
      : message,
  );

  // The app's instructions stay, and so does the latest summary.
  const summary = shrunk.findLast((message) => notesOf(message).compaction);
  let count = shrunk.length;
  return shrunk.filter((message, index) => {
    const isKept = message.role === "system" || message === summary || index === shrunk.length - 1;
    if (isKept || (size <= target && count <= limits.messages)) return true;
    size -= bytesOf(message) + 1;
    count--;
    return false;
  });
}
