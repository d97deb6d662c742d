// Requests to a route that answers with the AI SDK's UI message stream.

import { isToolPart } from "../message.js";
import { randomId } from "../random.js";
import { callStateOf, hasUnsentAnswer } from "../run/call-state.js";
import type { Planner } from "./posted-run.js";
import { below, conversationIdOf, selectionOf, takenIdsOf } from "./turns.js";

export const aiSdk: Planner = (turn, { url }, body) => {
  const { request, resumed } = turn;
  const id = conversationIdOf(turn);
  const context = { takenIds: takenIdsOf(turn), spareId: randomId() };
  const hasAnswers = resumed?.parts
    .filter(isToolPart)
    .some((part) => hasUnsentAnswer(callStateOf(part)));
  if (request.rejoin && !hasAnswers) {
    return { url: below(url, id, "stream"), context: { ...context, isRejoining: true } };
  }
  return {
    context,
    body: {
      ...selectionOf(turn),
      ...body,
      id,
      messages: turn.display.read().messages,
      trigger: request.trigger === "regenerate" ? "regenerate-message" : "submit-message",
      messageId: request.replacedId ?? resumed?.id,
    },
  };
};
