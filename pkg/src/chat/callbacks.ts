// The AI SDK's `useChat` callbacks, fed from our events.

import { callSafely, MillraceError } from "../error.js";
import { allToolParts, type Message } from "../message.js";
import type { Turn } from "../run/turn.js";
import type { AgentEvent, Result } from "../run/types.js";
import type { ChatOptions } from "./types.js";

export function needsEvents(options: ChatOptions): boolean {
  return !!(options.onEvent ?? options.onToolCall ?? options.onData);
}

export function announceEvent(
  options: ChatOptions,
  event: AgentEvent,
  turn: Turn | undefined,
): void {
  if (event.type !== "raw") callSafely(options.onEvent, event);
  if (event.type === "data") {
    const { name, data, id, transient } = event as typeof event & {
      id?: string;
      transient?: boolean;
    };
    const extras = { ...(id !== undefined && { id }), ...(transient && { transient }) };
    callSafely(options.onData, { type: `data-${name}`, data, ...extras });
  } else if (event.type === "tool.input.done" && options.onToolCall && turn) {
    const { toolCallId, toolName, input } = event;
    const calls = allToolParts(turn.display.read().messages.slice(-1));
    const part = calls.find((call) => call.toolCallId === toolCallId);
    if (part?.providerExecuted) return;
    const dynamic = part?.type === "dynamic-tool" && { dynamic: true };
    callSafely(options.onToolCall, { toolCall: { toolCallId, toolName, input, ...dynamic } });
  }
}

export function announceEnd(options: ChatOptions, turn: Turn, result: Result): void {
  const { messages, status, finishReason } = result;
  const failure = status === "error" ? turn.failure : undefined;
  if (failure) callSafely(options.onError, new MillraceError(failure, result));
  const last = messages.at(-1);
  const empty: Message = { id: turn.messageId, role: "assistant", parts: [] };
  callSafely(options.onFinish, {
    message: last?.role === "assistant" ? last : empty,
    messages,
    isAbort: status === "aborted",
    isDisconnect: failure?.code === "network" || failure?.code === "truncated",
    isError: !!failure,
    finishReason,
  });
}
