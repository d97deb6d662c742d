// Requests to a route that answers with the AI SDK's UI message stream.

import { isToolPart, mapToolParts, type Message, type ToolPart } from "../message.js";
import { randomId } from "../random.js";
import { callStateOf, hasUnsentAnswer } from "../run/call-state.js";
import { isObject } from "../run/input.js";
import { type HistoryWriter, historyWriter } from "./body.js";
import {
  below,
  conversationIdOf,
  hasNothingToJoin,
  type Planner,
  selectionOf,
  takenIdsOf,
} from "./turns.js";

export const writeUiMessages: HistoryWriter = historyWriter((message) => [toWire(message)]);

export const aiSdk: Planner = (activeRun, { url }, body) => {
  const { request, resumed } = activeRun;
  const { messages } = activeRun.display.read();
  const id = conversationIdOf(activeRun);
  const setup = { takenIds: takenIdsOf(activeRun), spareId: randomId() };
  const hasAnswers = resumed?.parts
    .filter(isToolPart)
    .some((part) => hasUnsentAnswer(callStateOf(part)));
  const post = {
    setup,
    body: {
      ...selectionOf(activeRun),
      ...body,
      id,
      messages: writeUiMessages(messages.map((one) => activeRun.files?.withNotes(one) ?? one)),
      trigger: request.trigger === "regenerate" ? "regenerate-message" : "submit-message",
      messageId: request.replacedId ?? resumed?.id,
    },
  };
  if (!request.rejoin || hasAnswers) return post;
  const otherwise = request.postsIfGone && !hasNothingToJoin(activeRun) ? post : undefined;
  return { url: below(url, id, "stream"), setup: { ...setup, isRejoining: true }, otherwise };
};

/**
 * The SDK sends a model the `rawInput` of a failed call that has no `input`, and some models
 * refuse any but an object. A made-up `input` would fail the route's own validation.
 */
function toWire(message: Message): Message {
  return mapToolParts(message, (part) => {
    const isUnfit = part.state === "output-error" && !isObject(part.input ?? part.rawInput);
    return isUnfit ? ({ ...part, input: undefined, rawInput: {} } as ToolPart) : part;
  });
}
