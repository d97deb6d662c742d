import type { Outcome, Pending } from "../../generated/types.js";
import type { Message } from "./message.js";

export interface Result<Output = unknown> extends Omit<Outcome, "output"> {
  /** Structured output, validated. */
  output?: Output;
  /** The history with this run in it. */
  messages: Message[];
  pending: Pending[];
}

/** Why the reply of a `complete` run stops before its end, if it does. */
export function cutReasonOf({ finishReason, steps }: Result): string | undefined {
  // A run without steps has no reason of its own, and says `other` too.
  const isUnknown = finishReason === "other" && steps.length > 0;
  const isCut = isUnknown || finishReason === "length" || finishReason === "content-filter";
  return isCut ? finishReason : undefined;
}
