// Turns what a page has on show into the least that the server needs to be told.

import { type FilePart, type Message, notesOf } from "../../../shim/message.js";
import type { FileReference, StreamCommand } from "../../../shim/run/thread-protocol.js";
import type { Turn } from "../../../shim/run/turn.js";
import { choicesOf } from "../../../shim/remote/choices.js";
import { hasNothingToJoin } from "../../../shim/remote/turns.js";
import type { ThreadCopy } from "./copy.js";

/** The user's messages at the end of a branch that the server has never had. */
export function unsentIn(messages: readonly Message[], copy: ThreadCopy): Message[] {
  const start = messages.findLastIndex(({ id, role }) => role !== "user" || copy.hasSeen(id)) + 1;
  return messages.slice(start);
}

/** `undefined` if the turn has nothing to ask of the server. */
export function commandFor(turn: Turn, copy: ThreadCopy): StreamCommand | undefined {
  const { messages } = turn.display.read();
  const last = messages.at(-1);
  if (!last || hasNothingToJoin(turn)) return undefined;
  const common = { threadId: copy.id, requestId: turn.runId, ...choicesOf(turn) };
  if (last.role === "assistant") {
    const { replies, continue: keepsText } = turn.request;
    return copy.nodes.has(last.id)
      ? { op: "resume", ...common, messageId: last.id, replies, continue: keepsText }
      : undefined;
  }
  // A refused message goes again only when the user retries that very message.
  const add = unsentIn(messages, copy).filter(
    (message) => message === last || !notesOf(message).refused,
  );
  const parentId = messages.findLast(({ id }) => copy.nodes.has(id))?.id ?? "";
  copy.expect(add);
  const branch = copy.hasChildren(parentId);
  const posted = branch ? add.map((message) => withFileReferences(message, copy)) : add;
  return { op: "send", ...common, parentId, add: posted, branch, replyId: turn.messageId };
}

/** An edit keeps the files of its original, which need not be uploaded again. */
function withFileReferences(message: Message, copy: ThreadCopy): Message {
  const refer = (file: FilePart): FileReference | FilePart => {
    for (const [id, node] of copy.nodes) {
      const index = node.message.parts.findIndex(
        (part) => part.type === "file" && part.filename === file.filename && part.url === file.url,
      );
      if (index >= 0) return { type: "file", sameAs: [id, index] };
    }
    return file;
  };
  const parts = message.parts.map((part) => (part.type === "file" ? refer(part) : part));
  return { ...message, parts } as Message;
}
