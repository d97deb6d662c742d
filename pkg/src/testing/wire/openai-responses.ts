import type { FinishReason } from "../../../generated/types.js";
import { serverSentEvents, type WireFrame } from "./framing.js";
import { openaiError } from "./openai-chat.js";
import { totalTokens, type MockCall, type MockReply, type Wire } from "./wire.js";

/** An output item, and how its content streams. */
interface Item {
  done: { id: string; [field: string]: unknown };
  /** The fields that differ while it is still empty. */
  empty: object;
  content: string;
  /** Where in the item the content goes. */
  position: object;
  /** The event that `.delta` and `.done` are added to, and the fields of the latter. */
  contentEvent: [name: string, done: object];
  /** The event that `.added` and `.done` are added to, and the part that they carry. */
  partEvent?: [name: string, part: object];
}

const incomplete = (reason: string) => ({ status: "incomplete", incomplete_details: { reason } });

function outcomeOf(finishReason: FinishReason): { status: string; error?: object } {
  switch (finishReason) {
    case "stop":
    case "tool-calls":
      return { status: "completed" };
    case "length":
      return incomplete("max_output_tokens");
    case "content-filter":
      return incomplete("content_filter");
    case "error":
      return { status: "failed", error: { code: "server_error", message: "Mock failure" } };
    default:
      return incomplete("other");
  }
}

export const openaiResponses: Wire = {
  path: /\/responses$/,
  framing: serverSentEvents,
  isStreamed: (_, body) => body.stream === true,

  frames(reply, split) {
    const frames: WireFrame[] = [];
    function send(name: string, fields: object): void {
      const type = `response.${name}`;
      const data = { type, sequence_number: frames.length, ...fields };
      frames.push({ event: type, data, isDelta: name.endsWith(".delta") });
    }

    send("created", { response: { ...envelopeOf(reply), status: "in_progress", output: [] } });
    itemsOf(reply).forEach((item, output_index) => {
      const { contentEvent, partEvent } = item;
      const place = { item_id: item.done.id, output_index, ...item.position };
      send("output_item.added", { output_index, item: { ...item.done, ...item.empty } });
      if (partEvent)
        send(`${partEvent[0]}.added`, { ...place, part: { ...partEvent[1], text: "" } });
      for (const delta of split(item.content))
        send(`${contentEvent[0]}.delta`, { ...place, delta });
      send(`${contentEvent[0]}.done`, { ...place, ...contentEvent[1] });
      if (partEvent) send(`${partEvent[0]}.done`, { ...place, part: partEvent[1] });
      send("output_item.done", { output_index, item: item.done });
    });
    send(outcomeOf(reply.finishReason).status, { response: responseOf(reply) });
    return frames;
  },

  whole: responseOf,
  error: openaiError,
};

function envelopeOf({ id, model }: MockReply): object {
  return { id: `resp_${id}`, object: "response", created_at: 0, model };
}

function responseOf(reply: MockReply): object {
  const { usage } = reply;
  return {
    ...envelopeOf(reply),
    ...outcomeOf(reply.finishReason),
    output: itemsOf(reply).map((item) => item.done),
    usage: {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      total_tokens: totalTokens(usage),
      input_tokens_details: {
        cached_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheWriteTokens,
      },
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
    },
  };
}

function itemsOf(reply: MockReply): Item[] {
  return [
    ...(reply.reasoning ? [reasoningItem(reply)] : []),
    ...(reply.text ? [messageItem(reply)] : []),
    ...reply.toolCalls.map((call, index) => callItem(call, `fc_${reply.id}_${index}`)),
  ];
}

function reasoningItem({ id, reasoning: text, signature }: MockReply): Item {
  const part = { type: "summary_text", text };
  return {
    done: { id: `rs_${id}`, type: "reasoning", summary: [part], encrypted_content: signature },
    empty: { summary: [], encrypted_content: undefined },
    content: text,
    position: { summary_index: 0 },
    contentEvent: ["reasoning_summary_text", { text }],
    partEvent: ["reasoning_summary_part", part],
  };
}

function messageItem({ id, text }: MockReply): Item {
  const part = { type: "output_text", text, annotations: [] };
  return {
    done: {
      id: `msg_${id}`,
      type: "message",
      role: "assistant",
      status: "completed",
      content: [part],
    },
    empty: { status: "in_progress", content: [] },
    content: text,
    position: { content_index: 0 },
    contentEvent: ["output_text", { text }],
    partEvent: ["content_part", part],
  };
}

function callItem({ id: call_id, ...call }: MockCall, id: string): Item {
  return {
    done: { id, type: "function_call", status: "completed", call_id, ...call },
    empty: { status: "in_progress", arguments: "" },
    content: call.arguments,
    position: {},
    contentEvent: ["function_call_arguments", call],
  };
}
