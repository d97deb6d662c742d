// Going on from a reply that was cut off. Many models refuse a request that ends with their own
// words (a prefill), so the reply gets a mark, which the model reads as a request to continue.

import { type Message, type MessagePart, notesOf, withNotes } from "../message.js";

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
