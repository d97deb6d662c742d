import type { Failure } from "../../generated/types.js";
import { MillraceError, report, toFailure } from "../error.js";
import {
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../message.js";
import type { AgentEvent } from "../run/types.js";
import type { HandlerOptions } from "./options.js";

const MASKED = "An error occurred.";

/** Keeps the details of provider and tool errors on the server. */
export class Masker {
  /** One error shows up in several places, but `onError` hears of it once. */
  readonly #shown = new Map<string, string>();

  constructor(private readonly onError: HandlerOptions["onError"]) {}

  thrown(error: unknown): string {
    return this.#failure(toFailure(error, "callback")).message;
  }

  event(event: AgentEvent): AgentEvent {
    switch (event.type) {
      case "error":
      case "provider.retry":
      case "provider.fallback":
        return { ...event, error: this.#failure(event.error) };
      case "tool.error":
        return event.interrupted ? event : { ...event, errorText: this.#text(event.errorText) };
      case "compaction.done":
        return event.errorText ? { ...event, errorText: this.#text(event.errorText) } : event;
      case "subagent.event":
        return { ...event, event: this.event(event.event) };
      case "subagent.done":
        return { ...event, messages: this.#transcript(event.messages as Message[]) };
      case "run.done":
        // The client has the messages already, and these hold errors unmasked.
        return {
          ...event,
          result: { ...event.result, messages: undefined, pending: undefined } as never,
        };
      default:
        return event;
    }
  }

  #transcript(messages: Message[] | undefined): Message[] | undefined {
    const maskText = <Call extends { errorText?: string }>(call: Call): Call =>
      call.errorText ? { ...call, errorText: this.#text(call.errorText) } : call;
    const maskPart = (part: ToolPart): ToolPart => {
      const { messages, subagent, interrupted } = toolNotesOf(part);
      const masked = interrupted ? part : maskText(part);
      if (!subagent) return masked;
      return withToolNotes(masked, {
        messages: this.#transcript(messages),
        subagent: { ...subagent, tools: subagent.tools.map(maskText) },
      });
    };
    return messages?.map((message) => mapToolParts(message, maskPart));
  }

  #text(message: string): string {
    if (message === MASKED) return message;
    return this.#failure({ code: "callback", message, retryable: false }).message;
  }

  #failure(failure: Failure): Failure {
    let message = this.#shown.get(failure.message);
    if (message === undefined) {
      message = MASKED;
      try {
        const shown = this.onError?.(new MillraceError(failure));
        if (typeof shown === "string") message = shown;
      } catch (error) {
        report(error);
      }
      this.#shown.set(failure.message, message);
    }
    return { ...failure, message };
  }
}
