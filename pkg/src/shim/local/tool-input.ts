// Tells a tool of its input as the model writes it, and of the conversation that led to the call.

import type { CallContext, Tool } from "../agent/tool.js";
import { report } from "../error.js";
import { isToolPart, type Message, type MessagePart } from "../message.js";
import type { ActiveRun } from "../run/active-run.js";
import type { BareEvent } from "../run/types.js";

export class InputCallbacks {
  #tools = new Map<string, Tool>();
  /** By call. Each callback waits for the one before it. */
  readonly #calls = new Map<string, { context: CallContext; done: Promise<unknown> }>();

  constructor(private readonly activeRun: ActiveRun) {}

  /** Whether a tool of this step needs events, which the core builds only for a listener. */
  get isListening(): boolean {
    return this.#tools.size > 0;
  }

  offer(tools: Map<string, Tool>): void {
    this.#tools = new Map([...tools].filter(([, tool]) => tool.onInputStart || tool.onInputDelta));
  }

  hear(event: BareEvent): void {
    if (event.type !== "tool.input.start" && event.type !== "tool.input.delta") return;
    const tool = this.#tools.get(event.toolName);
    if (!tool) return;
    void this.#call(event.toolCallId, (context) =>
      event.type === "tool.input.start"
        ? tool.onInputStart?.(context)
        : tool.onInputDelta?.({ ...context, inputTextDelta: event.text }),
    );
  }

  /** Resolves when every callback of the call is done. */
  async finish(tool: Tool, toolCallId: string, input: unknown): Promise<void> {
    if (!tool.onInputAvailable && !this.#calls.has(toolCallId)) return;
    await this.#call(toolCallId, (context) => tool.onInputAvailable?.({ ...context, input }));
    this.#calls.delete(toolCallId);
  }

  #call(toolCallId: string, callback: (context: CallContext) => unknown): Promise<unknown> {
    const { activeRun } = this;
    const call = this.#calls.get(toolCallId) ?? {
      context: callContext(activeRun, toolCallId, activeRun.signal),
      done: Promise.resolve(),
    };
    this.#calls.set(toolCallId, call);
    const proceed = (): unknown => activeRun.signal.aborted || callback(call.context);
    return (call.done = call.done.then(proceed).catch(report));
  }
}

export function callContext(
  activeRun: ActiveRun,
  toolCallId: string,
  signal: AbortSignal,
): CallContext {
  const history = historyBefore(activeRun, toolCallId);
  let messages: Message[] | undefined;
  return {
    toolCallId,
    signal,
    abortSignal: signal,
    // Few tools read these, so a call does not pay for a copy of each message.
    get messages() {
      return (messages ??= history.map(withContent));
    },
    set messages(replaced) {
      messages = replaced;
    },
  };
}

/** The messages up to the step that made the call. */
function historyBefore({ display, messageId }: ActiveRun, toolCallId: string): Message[] {
  const { messages } = display.read();
  const reply = messages.at(-1);
  if (reply?.id !== messageId) return messages;
  const at = reply.parts.findLastIndex((it) => isToolPart(it) && it.toolCallId === toolCallId);
  const upToCall = at < 0 ? reply.parts : reply.parts.slice(0, at);
  const step = upToCall.findLastIndex(({ type }) => type === "step-start");
  const earlier = step > 0 ? [{ ...reply, parts: reply.parts.slice(0, step) }] : [];
  return [...messages.slice(0, -1), ...earlier];
}

/** A tool made for the AI SDK reads `content`. It is not enumerable, so the message stays ours. */
function withContent(message: Message): Message {
  const get = (): unknown => {
    const content = message.parts.flatMap(toContent);
    return message.role === "system" ? content.map(({ text }) => text).join("") : content;
  };
  return Object.defineProperty({ ...message }, "content", { get });
}

function toContent(part: MessagePart): Record<string, string | undefined>[] {
  if (part.type === "text") return [{ type: "text", text: part.text }];
  if (part.type !== "file") return [];
  return [{ type: "file", data: part.url, mediaType: part.mediaType, filename: part.filename }];
}
