// Requests to our own handler.

import { type Message, type MessageNotes, notesOf, withNotes } from "../message.js";
import { type Planner, replaceMessage } from "./posted-run.js";
import { selectionOf } from "./selection.js";

const TOO_LARGE = 413;

export const millrace: Planner = (turn, _options, body) => {
  const { trigger, surface, canReset = false, streamModelCalls } = turn.request;
  const shown = turn.display.read().messages;
  const last = shown.at(-1);
  return {
    body: {
      ...body,
      // A refused message goes again only when the user retries that very message.
      messages: shown.filter((message) => message === last || !isRefused(message)),
      messageId: turn.messageId,
      trigger,
      surface: surface === "handler" ? "stream" : surface,
      canReset,
      streamModelCalls,
      ...((turn.request.includeRaw || turn.listening === "raw") && { includeRaw: true }),
      ...selectionOf(turn),
    },
    onStatus(status) {
      const refused = status === TOO_LARGE;
      if (last?.role === "user" && (refused || (status < 300 && isRefused(last)))) {
        replaceMessage(turn, withNotes(last, { refused } as MessageNotes));
      }
    },
  };
};

function isRefused(message: Message): boolean {
  return (notesOf(message) as { refused?: boolean }).refused === true;
}
