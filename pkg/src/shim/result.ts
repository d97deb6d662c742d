import type { Outcome, Pending } from "../../generated/types.js";
import type { Message } from "./message.js";

export interface Result<Output = unknown> extends Omit<Outcome, "output"> {
  /** Structured output, validated. */
  output?: Output;
  /** The history with this run in it. */
  messages: Message[];
  pending: Pending[];
}
