import { type Message, textOf } from "../../shim/message.js";
import type { ThreadState } from "./state.js";

const TITLE_LENGTH = 60;

export function titleOf({
  namedBy,
  title,
  tree,
}: Pick<ThreadState, "namedBy" | "title" | "tree">): string | undefined {
  return namedBy ? title : firstWordsOf(tree.path);
}

/** A model names a thread once, from the messages that end with its first whole reply. */
export function messagesToName(path: readonly Message[]): Message[] | undefined {
  const asked = path.findIndex(({ role }) => role === "user");
  const isReply = ({ role, status = "complete" }: Message): boolean =>
    role === "assistant" && status === "complete";
  return asked < 0 || path.slice(asked, -1).some(isReply) ? undefined : path.slice(asked);
}

/** The title of a thread that has not been named: the start of its first user message. */
export function firstWordsOf(messages: readonly Message[]): string | undefined {
  const message = messages.find(({ role }) => role === "user");
  if (!message) return undefined;
  const file = message.parts.find((part) => part.type === "file");
  const text = textOf(message).trim() || file?.filename || "";
  // By code point, so that no emoji is halved.
  const letters = [...text.slice(0, 1000).replace(/\s+/g, " ")];
  if (letters.length <= TITLE_LENGTH) return letters.join("") || undefined;
  const start = letters.slice(0, TITLE_LENGTH - 1).join("");
  return `${start.trimEnd()}…`;
}
