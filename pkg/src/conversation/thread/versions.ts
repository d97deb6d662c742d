// Text that a run writes again is kept as an earlier version of its reply.

import { type Message, notesOf } from "../../shim/message.js";
import { abandon } from "../../shim/run/pending.js";
import type { NextThread } from "./state.js";
import { headOf, withEarlierVersion } from "./tree.js";

/** Adds `copy` as a sibling just before the last visible message. */
export function keepVersion(next: NextThread, copy: Message): void {
  const head = headOf(next.tree);
  const closed = abandon(copy, notesOf(copy).reason ?? "error");
  next.tree = withEarlierVersion(next.tree, head, closed);
  next.changed.add(copy.id).add(head);
}

/** All that the model wrote in a message, less text that a guardrail has yet to pass. */
export function writtenIn(message: Message | undefined): string {
  const texts = (message?.parts ?? []).flatMap((part) => {
    const isWritten = part.type === "text" || part.type === "reasoning";
    return isWritten && !("unchecked" in part) ? part.text : [];
  });
  return texts.join("\n");
}

export function longerOf(known: Message | undefined, other: Message): Message | undefined {
  return writtenIn(other).length > writtenIn(known).length ? other : known;
}
