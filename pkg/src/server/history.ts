// Reduces the messages that a client posts to what it may say, and what this server has signed.

import type { ProviderMetadata } from "../../generated/types.js";
import {
  isToolPart,
  mapToolParts,
  type Message,
  type MessageNotes,
  type MessagePart,
  notesOf,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../shim/message.js";
import { CLOSE_TEXTS } from "../shim/run/call-state.js";
import { closeReasonOf } from "../shim/run/stored-calls.js";
import { pacer } from "../shim/run/pace.js";
import {
  callClaim,
  callOf,
  compactionClaim,
  hasOnlySpans,
  METADATA_FIELDS,
  metadataClaim,
  stageOf,
} from "./claims.js";
import { type HiddenErrors, revealErrors } from "./mask.js";
import type { Permission, UnverifiedRecord } from "./options.js";
import type { Signer } from "./signer.js";

const PROBLEMS = {
  expired: "The tool was not run: the call waited too long, and has expired.",
  invalid: "This call did not complete, or its record could not be verified. It has no result.",
};
/** How many parts of a message are verified side by side. */
const BATCH = 64;

type Unverified = Omit<UnverifiedRecord, "userId">;
type Tell = (record: Omit<Unverified, "messageId">) => void;

export async function distrust(
  messages: Message[],
  signer: Signer,
  allow: readonly Permission[],
  onUnverified: (record: Unverified) => void,
): Promise<Message[]> {
  const pace = pacer();
  const seen = new Set<string>();
  function isFirst(part: MessagePart): boolean {
    if (!isToolPart(part)) return true;
    if (seen.has(part.toolCallId)) return false;
    seen.add(part.toolCallId);
    return true;
  }

  async function clean(message: Message): Promise<Message> {
    if (message.role !== "assistant") {
      const parts = message.parts.filter((part) => !isToolPart(part));
      return withTrustedNotes({ ...message, parts }, { compaction: undefined });
    }
    const tell: Tell = (record) => onUnverified({ messageId: message.id, ...record });
    const parts: MessagePart[] = [];
    for (let at = 0; at < message.parts.length; at += BATCH) {
      const batch = message.parts.slice(at, at + BATCH).filter(isFirst);
      const verified = await Promise.all(batch.map((part) => verifyPart(part, signer, tell)));
      parts.push(...scrub({ ...message, parts: verified }, allow.includes("always")).parts);
      await pace();
    }
    const { compaction, mode } = notesOf(message);
    const verdict =
      compaction && (await signer.verify(compactionClaim(compaction), compaction.signature));
    if (verdict && verdict !== "valid") tell({ kind: "summary", reason: verdict });
    const notes = {
      compaction: verdict === "valid" ? compaction : undefined,
      mode: allow.includes("mode") ? mode : undefined,
    };
    return withTrustedNotes({ ...message, parts }, notes);
  }

  const cleaned: Message[] = [];
  for (const message of messages) {
    if (message.role !== "system" || allow.includes("system")) cleaned.push(await clean(message));
    await pace();
  }
  return cleaned;
}

/** A message without metadata gains none, which the core would only have to parse. */
function withTrustedNotes(message: Message, notes: MessageNotes): Message {
  return message.metadata === undefined ? message : withNotes(message, notes);
}

async function verifyPart(part: MessagePart, signer: Signer, tell: Tell): Promise<MessagePart> {
  if (hasOnlySpans(part)) return part;
  const fields = { ...part } as Record<string, unknown>;
  for (const name of METADATA_FIELDS) {
    const metadata = fields[name] as ProviderMetadata | undefined;
    const signature = metadata?.millrace?.signature;
    if (!signature || (await signer.verify(metadataClaim(metadata), signature)) !== "valid") {
      if (metadata) tell({ kind: "provider-data", reason: "invalid" });
      delete fields[name];
    }
  }
  const verified = fields as MessagePart;
  return isToolPart(verified) ? verifyCall(verified, signer, tell) : verified;
}

async function verifyCall(part: ToolPart, signer: Signer, tell: Tell): Promise<ToolPart> {
  const notes = toolNotesOf(part);
  const stage = stageOf(part);
  const verdict = await signer.verify(callClaim(callOf(part), stage), notes.signature);
  if (verdict === "valid") {
    const hidden = await signer.reveal(notes.signature as string);
    return hidden ? revealErrors(part, hidden as HiddenErrors) : part;
  }
  const wasPending = async (kind: "approval" | "question"): Promise<boolean> =>
    (await signer.verify(callClaim(callOf(part), [kind]), notes.signature)) !== "invalid";
  const isCancelled =
    stage[0] === "error" && ((await wasPending("approval")) || (await wasPending("question")));

  const { type, toolCallId, input, providerExecuted, callProviderMetadata } = part;
  const name = part.type === "dynamic-tool" && { toolName: part.toolName };
  const call = { type, ...name, toolCallId, input, providerExecuted, callProviderMetadata };
  // A denial is the user's own word, and runs nothing.
  if (part.state === "output-denied")
    return { ...call, state: part.state, approval: part.approval } as ToolPart;
  const mayHaveActed = stage[0] === "started" || stage[0] === "child";
  // The page closes a call itself when its connection is cut, and no signature covers that.
  if (!isCancelled && !closeReasonOf(part)) tell({ kind: "call", toolCallId, reason: verdict });
  const problem = isCancelled ? CLOSE_TEXTS.cancelled : PROBLEMS[verdict];
  const errorText = mayHaveActed ? CLOSE_TEXTS.interrupted : problem;
  // `replied` has the run announce the result, so that the client stops waiting.
  const isNews = !part.state.startsWith("output-") || notes.replied;
  const settled = { ...call, state: "output-error", errorText } as ToolPart;
  return isNews ? withToolNotes(settled, { replied: true }) : settled;
}

/** Removes what no signature covers, in sub-agents' transcripts too. */
function scrub(message: Message, allowsAlways: boolean): Message {
  return mapToolParts(message, (part) => {
    const { always, messages, interrupted, modelOutput } = toolNotesOf(part);
    const text = interrupted &&
      part.state === "output-error" && { errorText: CLOSE_TEXTS.interrupted };
    return withToolNotes({ ...part, ...text } as ToolPart, {
      always: allowsAlways ? always : undefined,
      modelOutput: stageOf(part)[0] === "output" ? modelOutput : undefined,
      messages: messages?.map((inner) => scrub(inner, allowsAlways)),
    });
  });
}
