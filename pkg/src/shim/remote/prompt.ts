import { fatal } from "../error.js";
import { withFileNotes } from "../files/places.js";
import type { Message } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";

/** The message to send, for a backend that keeps the history itself. */
export function promptOf({ display }: ActiveRun): Message {
  const last = display.read().messages.at(-1);
  if (last?.role === "user") return withFileNotes(last);
  throw fatal("unsupported", "This backend can only answer a new message from the user.");
}
