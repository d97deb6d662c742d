import { type Message, textOf } from "../../shim/message.js";

const TITLE_LENGTH = 60;

/** The title of a thread that has not been named: the start of its first user message. */
export function titleOf(messages: readonly Message[]): string | undefined {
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
