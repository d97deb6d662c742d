// What the model reads in place of a reply's marks: for Continue, and for another round at a goal.

import type { Message, MessagePart } from "../message.js";
import { isContinueMark } from "./continuation.js";

export const CONTINUE =
  "Your last message was cut off. Continue it from exactly where it ends, even inside a word or a " +
  "code block, starting with a space or a line break if one belongs there. Repeat nothing.";

function requestAt(part: MessagePart): string | undefined {
  if (part.type !== "custom") return undefined;
  const feedback = part.kind === "millrace.goal" && part.providerMetadata?.goal?.feedback;
  if (typeof feedback === "string") return feedback;
  return isContinueMark(part) ? CONTINUE : undefined;
}

/**
 * The messages as the model reads them. Each mark becomes a steer in the same place, so that parts
 * keep their indexes. One that was never answered, in an earlier reply, asks for nothing.
 */
export function withContinueRequests(messages: readonly Message[]): Message[] {
  return messages.map((message, index) => {
    if (!message.parts.some(requestAt)) return message;
    const isOpen = index === messages.length - 1;
    const parts = message.parts.map((part, at): MessagePart => {
      const text = requestAt(part);
      if (!text || (!isOpen && at === message.parts.length - 1)) return part;
      const id = `${message.id}-${at}`;
      return { type: "steering-message", id, parts: [{ type: "text", text }] };
    });
    return { ...message, parts };
  });
}
