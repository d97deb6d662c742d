// Going on from a reply that was cut off. Many models refuse a request that ends with their own
// words (a prefill), so the reply gets a mark, which the model reads as a request to continue.

import { type Message, type MessagePart, notesOf, withNotes } from "../message.js";

export const CONTINUE =
  "Your last message was cut off. Continue it from exactly where it ends, even inside a word or a " +
  "code block, starting with a space or a line break if one belongs there. Repeat nothing.";

const KIND = "millrace.continue";

export function isContinueMark(part: MessagePart | undefined): boolean {
  return part?.type === "custom" && part.kind === KIND;
}

/** Whether the message is a reply whose last step was cut off after some prose. */
export function hasTextToContinue(message: Message | undefined): message is Message {
  const { midStep, reason } = notesOf(message);
  if (message?.status !== "incomplete" || !(midStep || reason === "length")) return false;
  const { parts } = message;
  const start = parts.findLastIndex((part) => part.type === "step-start" || isContinueMark(part));
  const step = parts.slice(start + 1);
  // Structured output is of use only whole, so it is asked for again.
  if (step.some(({ type }) => type === "data-output")) return false;
  return step.some((part) => part.type === "text" && part.text.trim());
}

/** Marks the reply so that resuming keeps its text. Any other message is returned as it is. */
export function withContinuation(message: Message): Message {
  if (!hasTextToContinue(message)) return message;
  const parts: MessagePart[] = [...message.parts, { type: "custom", kind: KIND }];
  const marked = withNotes({ ...message, parts }, {});
  delete notesOf(marked).midStep;
  return marked;
}

/**
 * The messages as the model reads them. Each mark becomes a steer in the same place, so that parts
 * keep their indexes. One that was never answered, in an earlier reply, asks for nothing.
 */
export function withContinueRequests(messages: readonly Message[]): Message[] {
  return messages.map((message, index) => {
    if (!message.parts.some(isContinueMark)) return message;
    const isOpen = index === messages.length - 1;
    const parts = message.parts.map((part, at): MessagePart => {
      if (!isContinueMark(part) || (!isOpen && at === message.parts.length - 1)) return part;
      const id = `${message.id}-${at}`;
      return { type: "steering-message", id, parts: [{ type: "text", text: CONTINUE }] };
    });
    return { ...message, parts };
  });
}
