// An answer names its call by id alone. A local sub-agent picks ids that are free, but a backend
// knows nothing of its lead's. So one that is taken gets an alias here, which the backend never sees.

import {
  mapToolParts,
  type Message,
  notesOf,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../shim/message.js";
import { randomId } from "../shim/random.js";
import type { Result } from "../shim/result.js";
import type { CallIds } from "../shim/run/task.js";
import type { AgentEvent } from "../shim/run/types.js";

type Rename = (id: string) => string;

export class RemoteIds {
  /** The transcript so far, as the backend knows it. */
  readonly transcript: Message[];
  /** By the backend's id of a call or an approval, the id that it has here. */
  readonly #shown = new Map<string, string>();

  constructor(
    private readonly taken: CallIds,
    transcript: Message[],
  ) {
    const originals = new Map(notesOf(transcript[0]).aliases);
    const toBackend: Rename = (shown) => {
      const id = originals.get(shown) ?? shown;
      this.#shown.set(id, shown);
      return id;
    };
    this.transcript = transcript.map((message) =>
      notesOf(message).aliases
        ? withNotes(message, { aliases: undefined })
        : renamed(message, toBackend),
    );
  }

  event(event: AgentEvent): AgentEvent {
    switch (event.type) {
      case "subagent.event":
        return { ...this.#call(event), event: this.event(event.event) };
      case "subagent.done":
        return { ...this.#call(event), messages: this.#messages(event.messages as Message[]) };
      case "approval.requested":
      case "question.asked":
        return this.#pending(event);
      case "step.reset":
        return { ...event, partIds: event.partIds.map((id) => this.#shown.get(id) ?? id) };
      default:
        return "toolCallId" in event && event.toolCallId ? this.#call(event as never) : event;
    }
  }

  /** `result.messages` must be the transcript alone. Its first message keeps the aliases. */
  result(result: Result): Result {
    const [first, ...rest] = this.#messages(result.messages) ?? [];
    const pending = result.pending.map((call) => this.#pending(call));
    const steps = result.steps.map((step) => ({
      ...step,
      toolCalls: step.toolCalls.map((call) => this.#call(call)),
    }));
    const aliases = [...this.#shown].flatMap(([id, shown]): [string, string][] =>
      id === shown ? [] : [[shown, id]],
    );
    const noted = first && aliases.length > 0 ? withNotes(first, { aliases }) : first;
    return { ...result, messages: noted ? [noted, ...rest] : [], pending, steps };
  }

  #messages(messages: Message[] | undefined): Message[] | undefined {
    return messages?.map((message) => renamed(message, this.#show));
  }

  #call<Call extends { toolCallId: string }>(call: Call): Call {
    return { ...call, toolCallId: this.#show(call.toolCallId) };
  }

  #pending<Call extends { toolCallId: string; id: string }>(call: Call): Call {
    return { ...this.#call(call), id: this.#show(call.id) };
  }

  readonly #show: Rename = (id) => {
    const known = this.#shown.get(id);
    if (known !== undefined) return known;
    const shown = this.taken.callIds.has(id) ? `call_${randomId()}` : id;
    this.#shown.set(id, shown);
    this.taken.callIds.add(shown);
    for (const reserve of this.taken.runs) reserve(shown);
    return shown;
  };
}

function renamed(message: Message, rename: Rename): Message {
  return mapToolParts(message, (part) => {
    const { approval } = part;
    const { messages, subagent } = toolNotesOf(part);
    const own = {
      ...part,
      toolCallId: rename(part.toolCallId),
      ...(approval && { approval: { ...approval, id: rename(approval.id) } }),
    } as ToolPart;
    if (!messages && !subagent) return own;
    const tools = subagent?.tools.map((call) => ({ ...call, toolCallId: rename(call.toolCallId) }));
    return withToolNotes(own, {
      ...(messages && { messages: messages.map((child) => renamed(child, rename)) }),
      ...(subagent && tools && { subagent: { ...subagent, tools } }),
    });
  });
}
