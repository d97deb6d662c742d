// Requests to either server of selectools.

import { fatal } from "../error.js";
import { textOf } from "../message.js";
import type { ConnectOptions } from "./options.js";
import type { Planner } from "./posted-run.js";
import { hasNothingToJoin, promptOf, selectionOf, sessionIdIn } from "./turns.js";

/** Of each agent's last call outside a chat, for a next call that is given no history. */
const lastSessions = new WeakMap<ConnectOptions, string>();

export const selectools: Planner = (turn, options, body) => {
  if (hasNothingToJoin(turn)) return undefined;
  const prompt = promptOf(turn);
  if (prompt.parts.some((part) => part.type === "file")) {
    throw fatal("unsupported", "selectools takes no files.");
  }
  if (Object.keys(selectionOf(turn)).length > 0) {
    throw fatal("unsupported", "selectools lets no client choose a model or a mode.");
  }
  let session = sessionIdIn(turn.display.read().messages);
  if (turn.request.surface !== "chat") {
    if (!("messages" in turn.request)) session ??= lastSessions.get(options);
    void turn.done.then(({ messages }) => {
      const id = sessionIdIn(messages);
      if (id) lastSessions.set(options, id);
    });
  }
  // Each server reads one of the two names, and ignores the other.
  const text = textOf(prompt);
  return { body: { ...body, input: text, prompt: text, ...(session && { session_id: session }) } };
};
