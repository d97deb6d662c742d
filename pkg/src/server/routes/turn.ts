// What another project's client asks for, in our terms. Nothing in it is trusted yet.

import type { EncoderSetup } from "../../shim/local/encoder.js";
import type { Message } from "../../shim/message.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { Reply } from "../../shim/run/types.js";
import type { Body } from "../body.js";

export interface PostedTurn {
  threadId: string;
  /** The client's history, with its new messages at the end. */
  messages: Message[];
  /**
   * What the post means if the thread has its last message already. Without one it is a repeat.
   * `unstated` is for a protocol that cannot say, so the thread decides.
   */
  intent?: "edit" | "regenerate" | "unstated";
  /** Whether the client can take back text, which a retry in mid-stream needs. */
  canReset: boolean;
  /** The reply that is to be written again. */
  replacedId?: string;
  /** The same in each repeat of one post. */
  requestId?: string;
  /** By `toolCallId`, all that the client says of the calls. Only a call that waits takes any. */
  answers: Map<string, PostedAnswer>;
  /** The other fields that were posted, for the factory. */
  body: Body;
}

export interface PostedAnswer {
  approved?: boolean;
  reason?: string;
  output?: unknown;
  errorText?: string;
}

/** The encoder's setup for what the handler has found out. */
export type Describe = (found: {
  /** The stored messages before the reply. Absent without a store. */
  history?: Message[];
  /** The reply that goes on, as the handler has it. */
  resumed?: Message;
  /** The client asked only for what there is. */
  isReading?: boolean;
}) => EncoderSetup;

/** The answers to those calls of `reply` that wait for one. */
export function repliesFor(reply: Message, answers: PostedTurn["answers"]): Reply[] {
  return pendingOf(reply).flatMap(({ kind, toolCallId }): Reply[] => {
    const answer = answers.get(toolCallId) ?? {};
    const { output, errorText } = answer;
    if (kind === "question") {
      if (errorText !== undefined) return [{ toolCallId, errorText }];
      return output === undefined ? [] : [{ toolCallId, output }];
    }
    // A client that has no approvals gives its decision as the call's output.
    const decision = answer.approved === undefined ? (output as PostedAnswer | undefined) : answer;
    const { approved, reason } = decision ?? {};
    if (typeof approved !== "boolean") return [];
    return [{ toolCallId, approved, ...(typeof reason === "string" && { reason }) }];
  });
}
