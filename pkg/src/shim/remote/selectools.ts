// Requests to either server of selectools.

import { platformFetch } from "../http/large-body.js";
import { fatal } from "../error.js";
import { type Message, notesOf, textOf } from "../message.js";
import type { ConnectOptions } from "./options.js";
import { toJson } from "./body.js";
import { promptOf } from "./prompt.js";
import { type Planner, selectionOf } from "./turns.js";

const SESSION_LOST =
  "The server had lost this conversation, so the agent does not remember the earlier messages.";

/** Of each agent's last call outside a chat, for a next call that is given no history. */
const lastSessions = new WeakMap<ConnectOptions, string>();

export const selectools: Planner = (activeRun, options, body) => {
  if (activeRun.request.rejoin && activeRun.display.read().messages.at(-1)?.role !== "user")
    return undefined;
  const prompt = promptOf(activeRun);
  if (prompt.parts.some((part) => part.type === "file")) {
    throw fatal("unsupported", "selectools takes no files.");
  }
  if (Object.keys(selectionOf(activeRun)).length > 0) {
    throw fatal("unsupported", "selectools lets no client choose a model or a mode.");
  }
  let session = sessionIdIn(activeRun.display.read().messages);
  if (activeRun.request.surface !== "chat") {
    if (!("messages" in activeRun.request)) session ??= lastSessions.get(options);
    void activeRun.done.then(({ messages }) => {
      const id = sessionIdIn(messages);
      if (id) lastSessions.set(options, id);
    });
  }
  // Each server reads one of the two names, and ignores the other.
  const fields = { ...body, input: textOf(prompt), prompt: textOf(prompt) };
  if (!session) return { body: fields };
  let isLost = false;
  return {
    body: { ...fields, session_id: session },
    // A restarted server has lost its sessions. It runs nothing for one, so sending again is safe.
    async fetch(url, init) {
      const send = options.fetch ?? platformFetch();
      const response = await send(url, init);
      isLost = response.status === 404 && (await response.clone().text()).includes(session);
      return isLost ? send(url, { ...init, body: toJson(fields) }) : response;
    },
    onStatus: (status, warn) => isLost && status < 300 && warn(SESSION_LOST),
  };
};

function sessionIdIn(messages: readonly Message[]): string | undefined {
  return notesOf(messages.findLast((message) => notesOf(message).sessionId)).sessionId;
}
