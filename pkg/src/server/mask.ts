import type { Failure, Usage } from "../../generated/types.js";
import { MillraceError, report, toFailure, ToolError } from "../shim/error.js";
import {
  mapToolParts,
  type Message,
  notesOf,
  type ToolNotes,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../shim/message.js";
import { CLOSE_TEXTS } from "../shim/run/call-state.js";
import type { Lineage } from "../shim/run/active-run.js";
import type { AgentEvent } from "../shim/run/types.js";
import type { ErrorListener, Permission } from "./options.js";

const MASKED = "An error occurred.";
/** A provider's words for a message that it will not take, which its writer can change. */
const BLAMES_CONTENT = /content.?(filter|polic|management)|usage polic|moderation|flagged|safety/i;

/**
 * By `toolCallId`, what the model reads and the page must not. By the call's state that is its
 * error, the reason why it was blocked, or the JSON of its private `modelOutput`.
 */
export type HiddenErrors = Record<string, string>;

/** The fields of a call's result that may be kept from the page, as its event has them. */
interface Result {
  errorText?: string;
  blocked?: boolean;
  reason?: string;
  modelOutput?: unknown;
}

/** Keeps the details of errors, guardrails' reasons, costs and tools' private output on the server. */
export class Masker {
  /** One error shows up in several places, but `onError` hears of it once. */
  readonly #shown = new Map<string, string>();
  /** Texts that hold nothing of the server: our own fixed ones, and each `ToolError`'s. */
  readonly #public = new Set([MASKED, ...Object.values(CLOSE_TEXTS)]);
  readonly #pageCalls = new Set<string>();
  readonly #parts = new WeakMap<ToolPart, ToolPart>();

  constructor(
    private readonly onError: ErrorListener | undefined,
    private readonly allow: readonly Permission[] = [],
  ) {}

  /** For the run whose errors this masks. Its tools report each `ToolError` through it. */
  lineage(): Lineage {
    return {
      depth: 0,
      callIds: new Set(),
      runs: new Set(),
      grants: [],
      publicErrors: this.#public,
      pageCalls: this.#pageCalls,
    };
  }

  /** What the page is not shown of these calls, each a part or the event of its result. */
  hidden(calls: (ToolPart | (Result & { toolCallId: string }))[]): HiddenErrors | undefined {
    const entries = calls.flatMap((call) => {
      const text = this.#hiddenText("state" in call ? resultOf(call) : call);
      return text === undefined ? [] : [[call.toolCallId, text]];
    });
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
      case "tool.done":
        return isPrivate(event.modelOutput) ? { ...event, modelOutput: undefined } : event;
      case "approval.requested":
        return this.#marked(event);
      case "tool.denied":
        return this.#marked(
          event.blocked && this.#hidesReasons ? { ...event, reason: undefined } : event,
        );
      case "guardrail.tripped":
        return this.#hidesReasons ? { ...event, reason: undefined } : event;
      case "step.done":
      case "usage":
        return this.withAllowedCost(event);
      case "compaction.done":
        return this.withAllowedCost(
          event.errorText ? { ...event, errorText: this.#text(event.errorText) } : event,
        );
      case "subagent.event":
        return { ...event, event: this.event(event.event) };
      case "subagent.done":
        return { ...event, messages: this.#transcript(event.messages as Message[]) };
      case "run.done":
        // The client has the messages already, and these hold errors unmasked.
        return {
          ...event,
          result: {
            ...this.withAllowedCost(event.result),
            steps: event.result.steps.map((step) => this.withAllowedCost(step)),
            messages: undefined,
            pending: undefined,
          } as never,
        };
      default:
        return event;
    }
  }

  /** Parts keep their identity from one call to the next, so a save can tell what has changed. */
  message(message: Message): Message {
    const notes = notesOf(message);
    const shown = this.withAllowedCost(notes);
    return mapToolParts(shown === notes ? message : withNotes(message, shown), (part) => {
      const masked = this.#parts.get(part) ?? this.#part(part);
      this.#parts.set(part, masked);
      return masked;
    });
  }

  /** Leaves the cost in a `usage` only if the page may see it. */
  withAllowedCost<Holder extends { usage?: Usage }>(holder: Holder): Holder {
    const { cost, ...usage } = holder.usage ?? {};
    return cost === undefined || this.allow.includes("cost") ? holder : { ...holder, usage };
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

  /** Other projects' clients run a page's tool on sight, so their encoder must know to hold it back. */
  #marked(event: AgentEvent & { toolCallId: string }): AgentEvent {
    return this.#pageCalls.has(event.toolCallId)
      ? Object.assign({ ...event }, { inPage: true })
      : event;
  }

  get #hidesReasons(): boolean {
    return !this.allow.includes("reasons");
  }

  #hiddenText({ errorText, blocked, reason, modelOutput }: Result): string | undefined {
    if (isPrivate(modelOutput)) return JSON.stringify(modelOutput);
    if (blocked) return this.#hidesReasons ? reason : undefined;
    const isShown = (this.#shown.get(errorText ?? "") ?? errorText) === errorText;
    return isShown ? undefined : errorText;
  }

  #transcript(messages: Message[] | undefined): Message[] | undefined {
    return messages?.map((message) => this.message(message));
  }

  #part(part: ToolPart): ToolPart {
    const maskText = <Failed extends { errorText?: string }>(call: Failed): Failed =>
      call.errorText ? { ...call, errorText: this.#text(call.errorText) } : call;
    const { messages, subagent, interrupted, blocked, modelOutput } = toolNotesOf(part);
    let masked = interrupted ? part : maskText(part);
    if (blocked && this.#hidesReasons) masked = withReason(masked, undefined);
    if (isPrivate(modelOutput)) masked = withToolNotes(masked, { modelOutput: undefined });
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
    const fault = failure.fault ?? faultOf(failure);
    const masked = { ...failure, message, ...(fault && { fault }) };
    // The thread's `retryAt` says when, if the turn is tried again.
    delete masked.restMs;
    return masked;
  }
}

/** The key and the connection that failed are the server's, which a page could not tell by the code. */
function faultOf({ code, message }: Failure): Failure["fault"] {
  if (code === "network") return "provider";
  if (code === "unauthorized") return "app";
  const isRefusal = code === "bad_request" || code === "forbidden";
  return isRefusal && !BLAMES_CONTENT.test(message) ? "app" : undefined;
}

function resultOf(part: ToolPart): Result {
  const { blocked, modelOutput } = toolNotesOf(part);
  return { errorText: part.errorText, blocked, reason: part.approval?.reason, modelOutput };
}

function isPrivate(modelOutput: unknown): boolean {
  return !!(modelOutput as ToolNotes["modelOutput"])?.isPrivate;
}

function withReason(part: ToolPart, reason: string | undefined): ToolPart {
  return { ...part, approval: { ...part.approval, reason } } as ToolPart;
}

function withHiddenText(part: ToolPart, text: string): ToolPart {
  if (part.state === "output-error") return { ...part, errorText: text };
  if (part.state === "output-denied") return withReason(part, text);
  if (part.state !== "output-available") return part;
  return withToolNotes(part, { modelOutput: JSON.parse(text) as ToolNotes["modelOutput"] });
}

/** Puts back what was hidden, in a sub-agent's transcript too. */
export function revealErrors(part: ToolPart, hidden: HiddenErrors): ToolPart {
  const isHidden = Object.hasOwn(hidden, part.toolCallId);
  const revealed = isHidden ? withHiddenText(part, hidden[part.toolCallId] as string) : part;
  const messages = toolNotesOf(part).messages?.map((message) =>
    mapToolParts(message, (inner) => revealErrors(inner, hidden)),
  );
  return messages ? withToolNotes(revealed, { messages }) : revealed;
}
