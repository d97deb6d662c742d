import type { Attributes } from "@opentelemetry/api";
import { isToolPart, type Message, type MessagePart, toolNameOf } from "../shim/message.js";
import type { Result } from "../shim/result.js";
import { spelled } from "./finish-reason.js";

/** A run's messages in the conventions' schema. Files are left out. */
export function contentOf({ messages, finishReason }: Result): Attributes {
  const last = messages.at(-1);
  const reply = last?.role === "assistant" ? last : undefined;
  const input = reply ? messages.slice(0, -1) : messages;
  return {
    "gen_ai.input.messages": JSON.stringify(input.map(convert)),
    "gen_ai.output.messages":
      reply && JSON.stringify([{ ...convert(reply), finish_reason: spelled(finishReason) }]),
  };
}

function convert({ role, parts }: Message): object {
  return { role, parts: parts.flatMap(convertPart) };
}

function convertPart(part: MessagePart): object[] {
  if (part.type === "text" || part.type === "reasoning")
    return [{ type: part.type, content: part.text }];
  if (!isToolPart(part)) return [];
  const id = part.toolCallId;
  const call = { type: "tool_call", id, name: toolNameOf(part), arguments: part.input };
  const response = part.errorText ?? part.output;
  return response === undefined ? [call] : [call, { type: "tool_call_response", id, response }];
}
