// Notes on a live call that are only for its checkpoint. No event tells of them.

import {
  isToolPart,
  mapToolParts,
  type ToolNotes,
  toolNotesOf,
  type ToolPart,
} from "../message.js";
import type { ActiveRun } from "./active-run.js";

/** A call of the reply that the run is writing. */
export function callIn({ display }: ActiveRun, id: string): ToolPart | undefined {
  const parts = display.read().messages.at(-1)?.parts ?? [];
  return parts.findLast((part): part is ToolPart => isToolPart(part) && part.toolCallId === id);
}

/** A note that is `undefined` is removed. */
export function noteCall(
  { display, messageId, result }: ActiveRun,
  id: string,
  notes: ToolNotes,
): void {
  const { messages } = display.read();
  const reply = messages.at(-1);
  if (result || reply?.id !== messageId) return;
  const noted = mapToolParts(reply, (part) => {
    if (part.toolCallId !== id) return part;
    const entries = Object.entries({ ...toolNotesOf(part), ...notes });
    const millrace = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    return { ...part, toolMetadata: { ...part.toolMetadata, millrace } } as ToolPart;
  });
  display.update({ messages: [...messages.slice(0, -1), noted] });
}
