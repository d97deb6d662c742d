import type { FinishReason } from "../../../generated/types.js";
import { serverSentEvents, type WireFrame } from "./framing.js";
import { totalTokens, type MockCall, type MockReply, type Wire } from "./wire.js";

const finishReasons: Record<FinishReason, string> = {
  stop: "stop",
  length: "length",
  "tool-calls": "tool_calls",
  "content-filter": "content_filter",
  error: "error",
  pause: "other",
  other: "other",
};

export const openaiChat: Wire = {
  path: /\/chat\/completions$/,
  framing: serverSentEvents,
  isStreamed: (_, body) => body.stream === true,

  frames(reply, split) {
    const envelope = envelopeOf(reply, "chat.completion.chunk");
    const chunk = (delta: object, finish_reason: string | null = null): WireFrame => ({
      data: { ...envelope, choices: [{ index: 0, delta, finish_reason }] },
    });
    const deltas = [
      ...split(reply.reasoning).map((reasoning_content) => ({ reasoning_content })),
      ...split(reply.text).map((content) => ({ content })),
      ...reply.toolCalls.flatMap((call, index) =>
        [
          toolCallOf({ ...call, arguments: "" }),
          ...split(call.arguments).map((piece) => ({ function: { arguments: piece } })),
        ].map((fields) => ({ tool_calls: [{ index, ...fields }] })),
      ),
    ];
    return [
      chunk({ role: "assistant", content: "" }),
      ...deltas.map((delta) => ({ ...chunk(delta), isDelta: true })),
      chunk({}, finishReasons[reply.finishReason]),
      { data: { ...envelope, choices: [], usage: usageOf(reply) } },
      { data: "[DONE]" },
    ];
  },

  whole(reply) {
    const message = {
      role: "assistant",
      content: reply.text || null,
      reasoning_content: reply.reasoning || undefined,
      tool_calls: reply.toolCalls.length > 0 ? reply.toolCalls.map(toolCallOf) : undefined,
    };
    return {
      ...envelopeOf(reply, "chat.completion"),
      choices: [{ index: 0, message, finish_reason: finishReasons[reply.finishReason] }],
      usage: usageOf(reply),
    };
  },

  error: openaiError,
};

export function openaiError(status: number, message: string): object {
  const type = status < 500 ? "invalid_request_error" : "server_error";
  return { error: { message, type, code: null } };
}

function envelopeOf({ id, model }: MockReply, object: string): object {
  return { id: `chatcmpl-${id}`, object, created: 0, model };
}

function toolCallOf({ id, ...call }: MockCall): object {
  return { id, type: "function", function: call };
}

function usageOf({ usage }: MockReply): object {
  return {
    prompt_tokens: usage.inputTokens,
    completion_tokens: usage.outputTokens,
    total_tokens: totalTokens(usage),
    prompt_tokens_details: {
      cached_tokens: usage.cacheReadTokens,
      cache_write_tokens: usage.cacheWriteTokens,
    },
    completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  };
}
