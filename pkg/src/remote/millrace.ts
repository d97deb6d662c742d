// Requests to our own handler.

import { type Message, notesOf, withNotes } from "../message.js";
import { replaceMessage, withoutShell } from "./messages.js";
import { hasNothingToJoin, type Planner, selectionOf } from "./turns.js";

const TOO_LARGE = 413;

export const millrace: Planner = (turn, _options, body) => {
  if (hasNothingToJoin(turn)) return undefined;
  const { trigger, surface, canReset = false, streamModelCalls } = turn.request;
  const shown = turn.display.read().messages;
  const last = shown.at(-1);
  // A refused message goes again only when the user retries that very message.
  const messages = shown
    .filter((message) => message === last || !isRefused(message))
    .map(withoutShell);
  return {
    body: {
      ...body,
      messages,
      messageId: turn.messageId,
      trigger,
      surface: surface === "handler" ? "stream" : surface,
      canReset,
      streamModelCalls,
      ...((turn.request.includeRaw || turn.listening === "raw") && { includeRaw: true }),
      ...(turn.requestListener && { includeRequests: true }),
      ...selectionOf(turn),
    },
    onStatus(status) {
      if (status === TOO_LARGE) {
        // That need not be the newest: a tool's result can be what no longer fits.
        const sizes = messages.map((message) => JSON.stringify(message).length);
        const largest = messages[sizes.lastIndexOf(Math.max(...sizes))] as Message;
        const current = turn.display.read().messages.find(({ id }) => id === largest.id);
        if (current) replaceMessage(turn, withNotes(current, { refused: true }));
      } else if (status < 300 && last && isRefused(last)) {
        replaceMessage(turn, withNotes(last, { refused: false }));
      }
    },
  };
};

function isRefused(message: Message): boolean {
  return notesOf(message).refused === true;
}
