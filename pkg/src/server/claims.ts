// What a signature vouches for. Signing and verifying both go through here.

import type { Compaction } from "../../generated/types.js";
import {
  isToolPart,
  type Message,
  type MessagePart,
  toolNameOf,
  toolNotesOf,
  type ToolPart,
} from "../shim/message.js";
import { callStateOf, isOpen } from "../shim/run/call-state.js";

/** How long a call that could still run stays valid. */
const PENDING_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;

/** The fields of a part that hold a provider's data. */
export const METADATA_FIELDS = ["providerMetadata", "callProviderMetadata"] as const;

/** A source's spans are ours, and reach no model, so they need no signature. */
export function hasOnlySpans(part: MessagePart): boolean {
  if (part.type !== "source-url" && part.type !== "source-document") return false;
  return Object.keys(part.providerMetadata ?? {}).join() === "millrace";
}

export interface SignedCall {
  toolCallId: string;
  toolName: string;
  input?: unknown;
  idempotencyKey?: string;
}

export type Stage =
  | ["approval" | "question" | "started" | "unsigned"]
  | ["child", Message[]]
  | ["output", unknown, unknown]
  | ["error", string]
  | ["blocked", string | undefined];

export function callOf(part: ToolPart): SignedCall {
  const { toolCallId, input } = part;
  const { idempotencyKey } = toolNotesOf(part);
  return { toolCallId, toolName: toolNameOf(part), input, idempotencyKey };
}

/** Leaves out only what the client is meant to add: its answers. */
export function stageOf(part: ToolPart): Stage {
  const { started, deferred, messages, modelOutput, blocked } = toolNotesOf(part);
  const state = callStateOf(part);
  if (isOpen(part)) {
    // No page may answer a deferred call, so it is never signed as a question.
    if (started || deferred) return ["started"];
    if (state === "running" || state === "streaming") return ["unsigned"];
    if (messages) return ["child", messages];
    if (part.state.startsWith("approval-")) return ["approval"];
    return [state === "needs-answer" ? "question" : "unsigned"];
  }
  if (state === "answered") return ["question"];
  if (state === "interrupted") return ["started"];
  if (state === "succeeded") return ["output", part.output, modelOutput];
  if (state === "denied" && blocked) return ["blocked", part.approval?.reason];
  return part.state === "output-error" ? ["error", part.errorText] : ["unsigned"];
}

/** A result is valid for ever. */
export function lifetimeOf([name]: Stage): number | undefined {
  return name === "output" || name === "error" || name === "blocked"
    ? undefined
    : PENDING_LIFETIME_MS;
}

export function callClaim(
  { toolCallId, toolName, input, idempotencyKey }: SignedCall,
  stage: Stage,
): unknown {
  const details = stage[0] === "child" ? ["child", stage[1].map(messageClaim)] : stage;
  return ["call", toolCallId, toolName, input, idempotencyKey, ...details];
}

export function compactionClaim({ prunedBefore, summarizedBefore, summary }: Compaction): unknown {
  return ["compaction", prunedBefore, summarizedBefore, summary];
}

/** Provider data goes into requests unread, so a forged block could say anything, in any role. */
export function metadataClaim(metadata: object): unknown {
  return ["metadata", { ...metadata, millrace: undefined }];
}

function messageClaim({ id, role, status, metadata, parts }: Message): unknown {
  const claims = parts.map((part) => {
    if (!isToolPart(part)) return part;
    const stage = stageOf(part);
    // Nothing in a transcript stands by itself, so even a denial is pinned to its state.
    const state = stage[0] === "unsigned" ? part.state : undefined;
    // A call that is asked about again makes another pause, which its lead may take up once more.
    const { round = 1 } = toolNotesOf(part).terms ?? {};
    return [
      callClaim(callOf(part), stage),
      state,
      part.providerExecuted,
      part.callProviderMetadata,
      ...(round === 1 ? [] : [round]),
    ];
  });
  return [id, role, status, metadata, claims];
}
