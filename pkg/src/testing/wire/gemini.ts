import type { FinishReason } from "../../../generated/types.js";
import { serverSentEvents } from "./framing.js";
import { inputOf, totalTokens, without, type MockReply, type Wire } from "./wire.js";

const finishReasons: Record<FinishReason, string> = {
  stop: "STOP",
  length: "MAX_TOKENS",
  "tool-calls": "STOP",
  "content-filter": "SAFETY",
  error: "MALFORMED_RESPONSE",
  pause: "OTHER",
  other: "OTHER",
};

const errorStatuses: Record<number, string> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
};

export const gemini: Wire = {
  path: /:(streamG|g)enerateContent$/,
  framing: serverSentEvents,
  isStreamed: (path) => path.endsWith(":streamGenerateContent"),

  frames: (reply, split) => [
    ...partsOf(reply, split).map((part) => ({ data: chunkOf(reply, [part]), isDelta: true })),
    { data: finalChunkOf(reply, [{ text: "" }]) },
  ],

  whole: (reply) =>
    finalChunkOf(
      reply,
      partsOf(reply, (text) => (text ? [text] : [])),
    ),

  error(code, message) {
    const status = errorStatuses[code] ?? (code < 500 ? "INVALID_ARGUMENT" : "INTERNAL");
    return { error: { code, message, status } };
  },
};

function partsOf(reply: MockReply, split: (text: string) => string[]): object[] {
  const thoughts = split(reply.reasoning).map((text) => ({ text, thought: true }));
  const texts: object[] = split(reply.text).map((text) => ({ text }));
  const calls: object[] = reply.toolCalls.map((call) => ({
    functionCall: { id: call.id, name: call.name, args: inputOf(call) },
  }));
  // The signature rides on the first call or, with no calls, on the end of the text.
  const signed = calls[0] ?? texts.at(-1);
  if (reply.reasoning && signed) Object.assign(signed, { thoughtSignature: reply.signature });
  return [...thoughts, ...texts, ...calls];
}

function chunkOf({ id, model }: MockReply, parts: object[], finishReason?: string): object {
  const candidate = { index: 0, content: { role: "model", parts }, finishReason };
  return { candidates: [candidate], modelVersion: model, responseId: id };
}

function finalChunkOf(reply: MockReply, parts: object[]): object {
  const { usage } = reply;
  return {
    ...chunkOf(reply, parts, finishReasons[reply.finishReason]),
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      candidatesTokenCount: without(usage.outputTokens, usage.reasoningTokens),
      thoughtsTokenCount: usage.reasoningTokens,
      cachedContentTokenCount: usage.cacheReadTokens,
      totalTokenCount: totalTokens(usage),
    },
  };
}
