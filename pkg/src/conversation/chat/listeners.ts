// A chat's event listeners, and the AI SDK's `useChat` callbacks, which are fed from our events.

import type { Listening } from "../../../generated/types.js";
import { callSafely, MillraceError } from "../../shim/error.js";
import { allToolParts, type Message } from "../../shim/message.js";
import type { Result } from "../../shim/result.js";
import type { ActiveRun } from "../../shim/run/active-run.js";
import { type AgentEvent, type BareEvent, isWanted, type Listener } from "../../shim/run/types.js";
import type { ChatOptions } from "./types.js";

export class Listeners {
  readonly entries = new Set<{
    listener: Listener;
    includeRaw?: boolean;
    includeRequests?: boolean;
    /** It needs only the first of several deltas in a row, so the core need not build the rest. */
    isSparse?: boolean;
  }>();
  #seq = 0;

  constructor(private readonly options: ChatOptions) {}

  /** Which events the core has to build. */
  get listening(): Listening {
    const entries = [...this.entries];
    if (entries.some((entry) => entry.includeRaw)) return "raw";
    const { onEvent, onToolCall, onData } = this.options;
    if (onEvent || entries.some((entry) => !entry.isSparse)) return "events";
    return (entries[0] ?? onToolCall ?? onData) ? "sparse" : "none";
  }

  get wantsRequests(): boolean {
    return [...this.entries].some((entry) => entry.includeRequests);
  }

  /** An event outside any run. */
  readonly emit = (bare: BareEvent): void => {
    this.announce({ ...bare, seq: this.#seq++ } as AgentEvent);
  };

  announce(event: AgentEvent, activeRun?: ActiveRun): void {
    callBack(this.options, event, activeRun);
    for (const entry of this.entries) if (isWanted(event, entry)) callSafely(entry.listener, event);
  }

  announceEnd(activeRun: ActiveRun, result: Result): void {
    const { messages, status, finishReason } = result;
    const failure = status === "error" ? activeRun.failure : undefined;
    if (failure) callSafely(this.options.onError, new MillraceError(failure, result));
    const last = messages.at(-1);
    const empty: Message = { id: activeRun.messageId, role: "assistant", parts: [] };
    callSafely(this.options.onFinish, {
      message: last?.role === "assistant" ? last : empty,
      messages,
      isAbort: status === "aborted",
      isDisconnect: failure?.code === "network" || failure?.code === "truncated",
      isError: !!failure,
      finishReason,
    });
  }
}

function callBack(options: ChatOptions, event: AgentEvent, activeRun: ActiveRun | undefined): void {
  if (isWanted(event)) callSafely(options.onEvent, event);
  if (event.type === "data") {
    const { name, data, id, transient } = event;
    const extras = { ...(id !== undefined && { id }), ...(transient && { transient }) };
    callSafely(options.onData, { type: `data-${name}`, data, ...extras });
  } else if (
    event.type === "tool.input.done" &&
    options.onToolCall &&
    activeRun &&
    !activeRun.request.isObserved
  ) {
    const { toolCallId, toolName, input } = event;
    const calls = allToolParts(activeRun.display.read().messages.slice(-1));
    const part = calls.find((call) => call.toolCallId === toolCallId);
    if (part?.providerExecuted) return;
    const dynamic = part?.type === "dynamic-tool" && { dynamic: true };
    callSafely(options.onToolCall, { toolCall: { toolCallId, toolName, input, ...dynamic } });
  }
}
