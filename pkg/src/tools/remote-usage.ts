// A local sub-agent counts its own requests. Those of a backend are counted from its events.

import type { Usage } from "../../generated/types.js";
import type { Message } from "../shim/message.js";
import type { Result } from "../shim/result.js";
import { estimateTokens } from "../shim/run/estimate.js";
import type { AgentEvent } from "../shim/run/types.js";
import type { HelperMeter, MeteredRequest } from "../shim/run/usage.js";

const UNKNOWN_MODEL = "unknown";
const CHARACTERS_PER_TOKEN = 4;

export class RemoteUsage {
  readonly #inputTokens: number;
  #request: MeteredRequest | undefined;
  /** The characters of each step since usage last came. Some backends report once, for all steps. */
  #unreported: number[] = [];
  #hasStepped = false;

  private constructor(
    private readonly meter: HelperMeter,
    messages: Message[],
  ) {
    this.#inputTokens = estimateTokens(JSON.stringify(messages.map(({ parts }) => parts)));
    this.#request = this.#open();
  }

  /** Resolves once a handler has noted the first request. */
  static async open(meter: HelperMeter, messages: Message[]): Promise<RemoteUsage> {
    const usage = new RemoteUsage(meter, messages);
    try {
      await usage.#request?.noted;
    } catch (error) {
      usage.#request?.close();
      throw error;
    }
    return usage;
  }

  /** Gives the event with its usage priced. */
  hear(event: AgentEvent, isNested = false): AgentEvent {
    if (event.type === "subagent.event") return { ...event, event: this.hear(event.event, true) };
    if (event.type === "step.start" && !isNested) {
      this.#hasStepped = true;
      this.#unreported.push(0);
      this.#request ??= this.#open();
    } else if (event.type.endsWith(".delta") && "text" in event) {
      this.#unreported.push((this.#unreported.pop() ?? 0) + String(event.text).length);
    }
    if (event.type !== "step.done" && event.type !== "compaction.done" && event.type !== "usage") {
      return event;
    }
    if (!event.usage || Object.keys(event.usage).length === 0) return event;
    let request = this.#request;
    if (request && event.type === "step.done" && !isNested) {
      this.#request = undefined;
      this.#unreported = [];
    } else {
      request = this.#open(event.type === "compaction.done" ? "summary" : "subagent");
    }
    const model = "model" in event ? event.model : undefined;
    return { ...event, usage: request.close(event.usage, model) as Usage };
  }

  /** Gives a `usage` event for each step that the backend never reported. */
  end({ status }: Result): { type: "usage"; usage: Usage | undefined }[] {
    // A failure before the first word is most likely a refusal.
    if (status === "error" && this.#unreported.at(-1) === 0) this.#unreported.pop();
    // The backend may have asked its model already, and said nothing yet.
    if (status === "aborted" && !this.#hasStepped) this.#unreported.push(0);
    const events = this.#unreported.splice(0).map((written) => {
      const request = this.#request ?? this.#open();
      this.#request = undefined;
      return { type: "usage" as const, usage: request.close(this.#estimate(written)) };
    });
    this.#request?.close();
    this.#request = undefined;
    return events;
  }

  #open(purpose: "subagent" | "summary" = "subagent"): MeteredRequest {
    const soFar = (): Usage => this.#estimate(this.#unreported.at(-1) ?? 0);
    return this.meter.open(UNKNOWN_MODEL, soFar, { purpose, isPriced: true });
  }

  #estimate(written: number): Usage {
    const outputTokens = Math.ceil(written / CHARACTERS_PER_TOKEN);
    return { inputTokens: this.#inputTokens, outputTokens, estimated: true };
  }
}
