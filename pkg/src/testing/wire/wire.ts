import type { FinishReason, Usage } from "../../../generated/types.js";
import type { WireFrame, Framing } from "./framing.js";

/** How one dialect's server writes its answers. */
export interface Wire {
  /** Matches the URLs that it serves, without their query. */
  path: RegExp;
  framing: Framing;
  isStreamed(path: string, body: { stream?: unknown }): boolean;
  /** `split` cuts a text into its deltas. */
  frames(reply: MockReply, split: (text: string) => string[]): WireFrame[];
  whole(reply: MockReply): unknown;
  error(status: number, message: string): unknown;
}

/** A turn with every default filled in. */
export interface MockReply {
  id: string;
  model: string;
  text: string;
  reasoning: string;
  signature: string;
  toolCalls: MockCall[];
  finishReason: FinishReason;
  usage: Usage;
}

export interface MockCall {
  id: string;
  name: string;
  arguments: string;
}

/** For wires that carry input as a value. Broken JSON can only go there as a string. */
export function inputOf(call: MockCall): unknown {
  try {
    return JSON.parse(call.arguments || "{}");
  } catch {
    return call.arguments;
  }
}

/** For wires that count some tokens apart from the total that holds them. */
export function without(total?: number, ...parts: (number | undefined)[]): number | undefined {
  return total && parts.reduce<number>((rest, part) => rest - (part ?? 0), total);
}

export function totalTokens({ inputTokens = 0, outputTokens = 0 }: Usage): number {
  return inputTokens + outputTokens;
}
