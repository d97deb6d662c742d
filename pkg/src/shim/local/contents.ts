// Some messages are new objects for each request: those that an app or a client hands in, and those
// that a hook, compaction or a file's text has made. They are compared by what they hold.

import type { Message, MessagePart } from "../message.js";
import { matches, type Snapshot, snapshotOf } from "../snapshot.js";
import { notesForCore, partForCore } from "./payloads.js";

/** A message as the core was given it. A part that has always been the same object has no snapshot. */
export interface HeldContents {
  head: Snapshot;
  parts: Snapshot[];
}

export interface Comparison {
  contents: HeldContents;
  /** How many of its first parts the core has. */
  keptParts: number;
  /** Whether the core has all of it, and no more. */
  isSame: boolean;
}

/** `sameParts` counts the first parts that are the objects which they were. */
export function compareContents(
  message: Message,
  sameParts: number,
  before: HeldContents | undefined,
): Comparison {
  const head = [message.id, message.role, notesForCore(message)];
  const hasSameHead = matches(head, before?.head);
  const parts = before?.parts.slice(0, sameParts) ?? [];
  parts.length = message.parts.length;
  let keptParts = sameParts;
  for (let at = sameParts; at < message.parts.length; at++) {
    const part = partForCore(message.parts[at] as MessagePart);
    const isKept = matches(part, before?.parts[at]);
    parts[at] = isKept ? before?.parts[at] : snapshotOf(part);
    // What stands in for a part depends on its message's id and role.
    if (isKept && hasSameHead && at === keptParts) keptParts++;
  }
  const contents = { head: hasSameHead ? before?.head : snapshotOf(head), parts };
  const isSame = hasSameHead && keptParts === parts.length && keptParts === before?.parts.length;
  return { contents, keptParts, isSame };
}
