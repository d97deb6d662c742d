import type { FinishReason } from "../../../generated/types.js";
import { serverSentEvents, type WireFrame } from "./framing.js";
import { inputOf, without, type MockReply, type Wire } from "./wire.js";

const stopReasons: Record<FinishReason, string> = {
  stop: "end_turn",
  length: "max_tokens",
  "tool-calls": "tool_use",
  "content-filter": "refusal",
  error: "schema_enforcement_failed",
  pause: "pause_turn",
  other: "other",
};

const errorTypes: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export const anthropic: Wire = {
  // The last two are Vertex's.
  path: /(\/messages|:streamRawPredict|:rawPredict)$/,
  framing: serverSentEvents,
  isStreamed: (_, body) => body.stream === true,

  frames(reply, split) {
    const frames: WireFrame[] = [];
    let index = 0;
    function send(type: string, fields?: object): void {
      frames.push({
        event: type,
        data: { type, ...fields },
        isDelta: type === "content_block_delta",
      });
    }
    function sendBlock(content_block: object, deltas: object[]): void {
      send("content_block_start", { index, content_block });
      for (const delta of deltas) send("content_block_delta", { index, delta });
      send("content_block_stop", { index: index++ });
    }

    const usage = { ...usageOf(reply), output_tokens: 0, output_tokens_details: undefined };
    send("message_start", {
      message: { ...envelopeOf(reply), content: [], stop_reason: null, usage },
    });
    if (reply.reasoning) {
      sendBlock({ type: "thinking", thinking: "", signature: "" }, [
        ...split(reply.reasoning).map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature: reply.signature },
      ]);
    }
    if (reply.text) {
      const deltas = split(reply.text).map((text) => ({ type: "text_delta", text }));
      sendBlock({ type: "text", text: "" }, deltas);
    }
    for (const { id, name, arguments: json } of reply.toolCalls) {
      const deltas = split(json).map((partial_json) => ({
        type: "input_json_delta",
        partial_json,
      }));
      sendBlock({ type: "tool_use", id, name, input: {} }, deltas);
    }
    send("message_delta", { delta: stopOf(reply), usage: usageOf(reply) });
    send("message_stop");
    return frames;
  },

  whole(reply) {
    const { reasoning: thinking, signature, text } = reply;
    const content = [
      ...(thinking ? [{ type: "thinking", thinking, signature }] : []),
      ...(text ? [{ type: "text", text }] : []),
      ...reply.toolCalls.map((call) => ({
        type: "tool_use",
        id: call.id,
        name: call.name,
        input: inputOf(call),
      })),
    ];
    return { ...envelopeOf(reply), content, ...stopOf(reply), usage: usageOf(reply) };
  },

  error(status, message) {
    const type = errorTypes[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
    return { type: "error", error: { type, message } };
  },
};

function envelopeOf({ id, model }: MockReply): object {
  return { id: `msg_${id}`, type: "message", role: "assistant", model };
}

function stopOf({ finishReason }: MockReply): object {
  return { stop_reason: stopReasons[finishReason], stop_sequence: null };
}

function usageOf({ usage }: MockReply): object {
  return {
    input_tokens: without(usage.inputTokens, usage.cacheReadTokens, usage.cacheWriteTokens),
    output_tokens: usage.outputTokens,
    cache_read_input_tokens: usage.cacheReadTokens,
    cache_creation_input_tokens: usage.cacheWriteTokens,
    output_tokens_details: { thinking_tokens: usage.reasoningTokens },
  };
}
