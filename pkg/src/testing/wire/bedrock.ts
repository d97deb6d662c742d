import type { FinishReason } from "../../../generated/types.js";
import { awsEventStream, type WireFrame } from "./framing.js";
import { inputOf, totalTokens, without, type MockReply, type Wire } from "./wire.js";

const stopReasons: Record<FinishReason, string> = {
  stop: "end_turn",
  length: "max_tokens",
  "tool-calls": "tool_use",
  "content-filter": "content_filtered",
  error: "malformed_model_output",
  pause: "other",
  other: "other",
};

export const bedrock: Wire = {
  path: /\/converse(-stream)?$/,
  framing: awsEventStream,
  isStreamed: (path) => path.endsWith("-stream"),

  frames(reply, split) {
    const frames: WireFrame[] = [];
    let contentBlockIndex = 0;
    function send(event: string, data: object): void {
      frames.push({ event, data, isDelta: event === "contentBlockDelta" });
    }
    function sendBlock(deltas: object[], start?: object): void {
      if (start) send("contentBlockStart", { contentBlockIndex, start });
      for (const delta of deltas) send("contentBlockDelta", { contentBlockIndex, delta });
      send("contentBlockStop", { contentBlockIndex: contentBlockIndex++ });
    }

    send("messageStart", { role: "assistant" });
    if (reply.reasoning) {
      sendBlock([
        ...split(reply.reasoning).map((text) => ({ reasoningContent: { text } })),
        { reasoningContent: { signature: reply.signature } },
      ]);
    }
    if (reply.text) sendBlock(split(reply.text).map((text) => ({ text })));
    for (const { id: toolUseId, name, arguments: json } of reply.toolCalls) {
      const deltas = split(json).map((input) => ({ toolUse: { input } }));
      sendBlock(deltas, { toolUse: { toolUseId, name } });
    }
    send("messageStop", { stopReason: stopReasons[reply.finishReason] });
    send("metadata", metadataOf(reply));
    return frames;
  },

  whole(reply) {
    const { reasoning, signature, text } = reply;
    const content = [
      ...(reasoning
        ? [{ reasoningContent: { reasoningText: { text: reasoning, signature } } }]
        : []),
      ...(text ? [{ text }] : []),
      ...reply.toolCalls.map((call) => ({
        toolUse: { toolUseId: call.id, name: call.name, input: inputOf(call) },
      })),
    ];
    return {
      output: { message: { role: "assistant", content } },
      stopReason: stopReasons[reply.finishReason],
      ...metadataOf(reply),
    };
  },

  error: (_, message) => ({ message }),
};

function metadataOf({ usage }: MockReply): object {
  return {
    usage: {
      inputTokens: without(usage.inputTokens, usage.cacheReadTokens, usage.cacheWriteTokens),
      outputTokens: usage.outputTokens,
      totalTokens: totalTokens(usage),
      cacheReadInputTokens: usage.cacheReadTokens,
      cacheWriteInputTokens: usage.cacheWriteTokens,
    },
    metrics: { latencyMs: 0 },
  };
}
