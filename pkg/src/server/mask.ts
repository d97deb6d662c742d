import type { Failure } from "../../generated/types.js";
import { MillraceError, report, toFailure, ToolError } from "../shim/error.js";
import {
  mapToolParts,
  type Message,
  toolNotesOf,
  type ToolPart,
  withToolNotes,
} from "../shim/message.js";
import { CLOSE_TEXTS } from "../shim/run/call-state.js";
import type { Lineage } from "../shim/run/turn.js";
import type { AgentEvent } from "../shim/run/types.js";
import type { HandlerOptions } from "./options.js";

const MASKED = "An error occurred.";

/** By `toolCallId`, the errors that the model reads and the page must not. */
export type HiddenErrors = Record<string, string>;

/** Keeps the details of provider and tool errors on the server. */
export class Masker {
  /** One error shows up in several places, but `onError` hears of it once. */
  readonly #shown = new Map<string, string>();
  /** Texts that hold nothing of the server: our own fixed ones, and each `ToolError`'s. */
  readonly #public = new Set([MASKED, ...Object.values(CLOSE_TEXTS)]);
  readonly #parts = new WeakMap<ToolPart, ToolPart>();

  constructor(private readonly onError: HandlerOptions["onError"]) {}

  /** For the run whose errors this masks. Its tools report each `ToolError` through it. */
  lineage(): Lineage {
    return {
      depth: 0,
      callIds: new Set(),
      runs: new Set(),
      grants: [],
      publicErrors: this.#public,
    };
  }

  /** The errors of these calls that are shown as something else. */
  hidden(calls: { toolCallId: string; errorText?: string }[]): HiddenErrors | undefined {
    const entries = calls.flatMap(({ toolCallId, errorText = "" }) =>
      (this.#shown.get(errorText) ?? errorText) === errorText ? [] : [[toolCallId, errorText]],
    );
    return entries.length > 0 ? (Object.fromEntries(entries) as HiddenErrors) : undefined;
  }

  thrown(error: unknown): string {
    if (error instanceof ToolError) return error.message;
    return this.failure(toFailure(error, "callback")).message;
  }

  event(event: AgentEvent): AgentEvent {
    switch (event.type) {
      case "error":
      case "provider.retry":
      case "provider.fallback":
        return { ...event, error: this.failure(event.error) };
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

  /** Parts keep their identity from one call to the next, so a save can tell what has changed. */
  message(message: Message): Message {
    return mapToolParts(message, (part) => {
      const masked = this.#parts.get(part) ?? this.#part(part);
      this.#parts.set(part, masked);
      return masked;
    });
  }

  /** An earlier run has shown this error as `shown`, and `onError` need not hear of it again. */
  remember(real: string | undefined, shown: string): void {
    this.#shown.set(shown, shown).set(real ?? shown, shown);
  }

  /** Lets a failure through that holds nothing of the server. */
  unmasked(failure: Failure): Failure {
    this.remember(undefined, failure.message);
    return failure;
  }

  #transcript(messages: Message[] | undefined): Message[] | undefined {
    return messages?.map((message) => this.message(message));
  }

  #part(part: ToolPart): ToolPart {
    const maskText = <Failed extends { errorText?: string }>(call: Failed): Failed =>
      call.errorText ? { ...call, errorText: this.#text(call.errorText) } : call;
    const { messages, subagent, interrupted } = toolNotesOf(part);
    const masked = interrupted ? part : maskText(part);
    if (!subagent) return masked;
    return withToolNotes(masked, {
      messages: this.#transcript(messages),
      subagent: { ...subagent, tools: subagent.tools.map(maskText) },
    });
  }

  #text(message: string): string {
    if (this.#public.has(message)) return message;
    return this.failure({ code: "callback", message, retryable: false }).message;
  }

  failure(failure: Failure): Failure {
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

/** Puts the real errors back, in a sub-agent's transcript too. */
export function revealErrors(part: ToolPart, hidden: HiddenErrors): ToolPart {
  const isHidden = part.state === "output-error" && Object.hasOwn(hidden, part.toolCallId);
  const revealed = isHidden ? { ...part, errorText: hidden[part.toolCallId] as string } : part;
  const messages = toolNotesOf(part).messages?.map((message) =>
    mapToolParts(message, (inner) => revealErrors(inner, hidden)),
  );
  return messages ? withToolNotes(revealed, { messages }) : revealed;
}
