import type { ProviderMetadata } from "../../generated/types.js";
import { allToolParts, isToolPart, type Message, toolNotesOf } from "../shim/message.js";
import { isOpen } from "../shim/run/call-state.js";
import type { AgentEvent } from "../shim/run/types.js";
import {
  type SignedCall,
  callClaim,
  callOf,
  compactionClaim,
  lifetimeOf,
  metadataClaim,
  type Stage,
} from "./claims.js";
import type { HiddenErrors, Masker } from "./mask.js";
import type { Signer } from "./signer.js";

/** An event as JSON. `size` is known at once, even if `text` waits for a signature. */
export interface Sealed {
  text: string | Promise<string>;
  size: number;
}

/** Makes events fit to leave the server: errors masked, and what must come back signed. */
export class EventSealer {
  readonly #calls = new Map<string, SignedCall>();
  /** Calls that came with their answer. An error among those holds nothing of the server. */
  readonly #answered = new Set<string>();

  constructor(
    messages: Message[],
    private readonly signer: Signer,
    private readonly masker: Masker,
  ) {
    for (const part of messages.at(-1)?.parts ?? []) {
      if (!isToolPart(part)) continue;
      this.#calls.set(part.toolCallId, callOf(part));
      if (toolNotesOf(part).replied && !isOpen(part)) this.#answered.add(part.toolCallId);
    }
  }

  seal(unmasked: AgentEvent): Sealed {
    const isEcho = unmasked.type === "tool.error" && this.#answered.delete(unmasked.toolCallId);
    const event = isEcho ? unmasked : this.masker.event(unmasked);
    this.#follow(event);
    const additions = this.#signatures(event, unmasked);
    const text = JSON.stringify(event);
    return {
      text: additions?.then((fields) => withFields(event, text, fields)) ?? text,
      size: text.length,
    };
  }

  #follow(event: AgentEvent): void {
    if (event.type === "tool.input.start" || event.type === "tool.input.done") {
      this.#calls.set(event.toolCallId, event);
    } else if (event.type === "tool.input.corrected") {
      const call = this.#calls.get(event.toolCallId);
      if (call) this.#calls.set(event.toolCallId, { ...call, input: event.input });
    } else if (event.type === "guardrail.rewrote" && event.toolCallId && "value" in event) {
      const call = this.#calls.get(event.toolCallId);
      if (call) this.#calls.set(event.toolCallId, { ...call, input: event.value });
    }
  }

  #signatures(event: AgentEvent, unmasked: AgentEvent): Promise<object> | undefined {
    const { signer } = this;
    const { providerMetadata: metadata } = event as { providerMetadata?: ProviderMetadata };
    if (metadata) {
      return signer.sign(metadataClaim(metadata)).then((signature) => ({
        providerMetadata: { ...metadata, millrace: { signature } },
      }));
    }
    if (event.type === "compaction.done" && event.compaction) {
      return signer.sign(compactionClaim(event.compaction)).then((signature) => ({ signature }));
    }
    const stage = stageAfter(event);
    // A sub-agent's own calls are not in this map: its transcript is signed as a whole.
    const call = stage && this.#calls.get((event as SignedCall).toolCallId);
    if (!stage || !call) return undefined;
    // A page hands a signature back unread, so what is hidden travels inside it, encrypted.
    const hidden = event === unmasked ? undefined : this.#hiddenIn(unmasked);
    return signer
      .sign(callClaim(call, stage), lifetimeOf(stage), hidden)
      .then((signature) => ({ signature }));
  }

  #hiddenIn(event: AgentEvent): HiddenErrors | undefined {
    if (event.type === "tool.error" || event.type === "tool.denied" || event.type === "tool.done") {
      return this.masker.hidden([event]);
    }
    const transcript = event.type === "subagent.done" ? (event.messages as Message[]) : [];
    return this.masker.hidden(allToolParts(transcript));
  }
}

/** A tool's output may be large, so `json` is not written anew for a field that it lacks. */
function withFields(event: AgentEvent, json: string, fields: object): string {
  return Object.keys(fields).some((name) => name in event)
    ? JSON.stringify({ ...event, ...fields })
    : `${json.slice(0, -1)},${JSON.stringify(fields).slice(1)}`;
}

function stageAfter(event: AgentEvent): Stage | undefined {
  switch (event.type) {
    case "approval.requested":
      return ["approval"];
    case "question.asked":
      return event.deferred ? ["started"] : ["question"];
    case "tool.start":
      return ["started"];
    case "tool.done":
      return ["output", event.output, event.modelOutput];
    case "tool.error":
      return event.interrupted ? undefined : ["error", event.errorText];
    case "tool.denied":
      return event.blocked ? ["blocked", event.reason] : undefined;
    case "subagent.done":
      return event.status === "paused" ? ["child", event.messages as Message[]] : undefined;
    default:
      return undefined;
  }
}
