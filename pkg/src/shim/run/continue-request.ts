// What the model reads in place of a reply's marks: for Continue, and for another round at a goal.

import type { Message, MessagePart } from "../message.js";
import { isContinueMark } from "./continuation.js";
import { historyFold } from "./fold.js";

export const CONTINUE =
  "Your last message was cut off. Continue it from exactly where it ends, even inside a word or a " +
  "code block, starting with a space or a line break if one belongs there. Repeat nothing.";

function requestAt(part: MessagePart): string | undefined {
  if (part.type !== "custom") return undefined;
  const feedback = part.kind === "millrace.goal" && part.providerMetadata?.goal?.feedback;
  if (typeof feedback === "string") return feedback;
  return isContinueMark(part) ? CONTINUE : undefined;
}

/** Each mark becomes a steer in the same place, so that parts keep their indexes. */
function withRequests(message: Message, isLast: boolean): Message {
  const parts = message.parts.map((part, at): MessagePart => {
    const text = requestAt(part);
    // One that was never answered, in an earlier reply, asks for nothing.
    if (!text || (!isLast && at === message.parts.length - 1)) return part;
    const id = `${message.id}-${at}`;
    return { type: "steering-message", id, parts: [{ type: "text", text }] };
  });
  return { ...message, parts };
}

/** The place of each message that has a mark, and how it reads once another follows it. */
const markedIn = historyFold<[number, Message][]>([], (before, message, index) =>
  message.parts.some(requestAt) ? [...before, [index, withRequests(message, false)]] : before,
);

/** The messages as the model reads them. */
export function withContinueRequests(messages: readonly Message[]): Message[] {
  const read = messages.slice();
  for (const [index, earlier] of markedIn(messages)) {
    const isLast = index === messages.length - 1;
    read[index] = isLast ? withRequests(messages[index] as Message, true) : earlier;
  }
  return read;
}
