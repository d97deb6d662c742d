// A local sub-agent runs its lead's output guardrails itself. A backend cannot, so what it writes
// is kept back until its run has ended, and is checked then.

import type { OutputGuard } from "../shim/agent/tool.js";
import {
  isToolPart,
  type Message,
  type MessagePart,
  textOf,
  toolNotesOf,
  withToolNotes,
} from "../shim/message.js";
import type { Result } from "../shim/result.js";
import type { AgentEvent } from "../shim/run/types.js";

export class RemoteGuard {
  /** Calls of the backend's own sub-agents, whose output is their text. */
  readonly #subagents = new Set<string>();
  readonly #checked = new Map<string, string>();
  #isBlocked = false;

  constructor(private readonly guard: OutputGuard) {}

  /** Whether an event is free of what the guardrails must see. */
  passes(event: AgentEvent): boolean {
    switch (event.type) {
      case "subagent.start":
        this.#subagents.add(event.toolCallId);
        return true;
      case "subagent.event":
        return this.passes(event.event);
      case "tool.update":
      case "tool.done":
        return !this.#subagents.has(event.toolCallId);
      default:
        return !/^(text|reasoning|structured|citation|raw|run\.done|subagent\.done)/.test(
          event.type,
        );
    }
  }

  /** For a run that was stopped, whose lead has no time left for a check. */
  withoutText(result: Result): Result {
    return { ...result, messages: [], pending: [], text: "", output: undefined, steps: [] };
  }

  /** The result as the guardrails leave it. */
  async check(result: Result): Promise<Result> {
    const messages = await this.#checkMessages(result.messages);
    const text = await this.#checkText(result.text, "subagent");
    const output = await this.#checkValue(result.output);
    if (this.#isBlocked) return { ...this.withoutText(result), status: "blocked" };
    const steps = result.steps.map((step) => ({ ...step, text: "", reasoning: "" }));
    return { ...result, messages, text, output, steps };
  }

  /** The events that show the text of a result that has been checked. */
  eventsOf({ messages }: Result): object[] {
    const reply = messages.at(-1);
    const text = reply?.role === "assistant" ? textOf(reply) : "";
    return text
      ? ["text.delta", "text.done"].map((type) => ({ type, partId: "checked", text }))
      : [];
  }

  async #checkMessages(messages: Message[]): Promise<Message[]> {
    const checked: Message[] = [];
    for (const message of messages) {
      const parts: MessagePart[] = [];
      for (const part of message.parts) {
        parts.push(message.role === "assistant" ? await this.#checkPart(part) : part);
      }
      checked.push({ ...message, parts });
    }
    return checked;
  }

  async #checkPart(part: MessagePart): Promise<MessagePart> {
    if (part.type === "text" || part.type === "reasoning") {
      const text = await this.#checkText(part.text, part.type === "text" ? "subagent" : part.type);
      // A provider's record of a part may repeat what was taken out.
      return text === part.text ? part : { type: part.type, text, state: "done" };
    }
    if (part.type === "data-output") return { ...part, data: await this.#checkValue(part.data) };
    if (!isToolPart(part)) return part;
    const { subagent, messages } = toolNotesOf(part);
    if (!subagent) return part;
    const output = await this.#checkValue(part.output);
    return withToolNotes({ ...part, output } as typeof part, {
      subagent: { ...subagent, text: await this.#checkText(subagent.text, "subagent") },
      messages: messages && (await this.#checkMessages(messages)),
    });
  }

  /** A value is checked as its JSON. If a rewrite breaks that, the text stands in its place. */
  async #checkValue(value: unknown): Promise<unknown> {
    if (value === undefined) return undefined;
    const text = await this.#checkText(JSON.stringify(value), "subagent");
    try {
      return JSON.parse(text) as unknown;
    } catch {
      return text;
    }
  }

  async #checkText(text: string, source: "subagent" | "reasoning"): Promise<string> {
    if (!text || this.#isBlocked) return "";
    const checked = this.#checked.get(text) ?? (await this.guard.check(text, source));
    if (checked === undefined) this.#isBlocked = true;
    else this.#checked.set(text, checked);
    return checked ?? "";
  }
}
