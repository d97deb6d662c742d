// Reduces the messages that a client posts to what it may say, and what this server has signed.

import type { ProviderMetadata } from "../../generated/types.js";
import {
  isToolPart,
  mapToolParts,
  type Message,
  type MessagePart,
  notesOf,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../message.js";
import { CANCELLED, INTERRUPTED } from "../run/pending.js";
import { callClaim, callOf, compactionClaim, metadataClaim, stageOf } from "./claims.js";
import type { Permission } from "./options.js";
import type { Signer } from "./signer.js";

const PROBLEMS = {
  expired: "The tool was not run: the call waited too long, and has expired.",
  invalid: "This call did not complete, or its record could not be verified. It has no result.",
};

export async function distrust(
  messages: Message[],
  signer: Signer,
  allow: readonly Permission[],
): Promise<Message[]> {
  const seen = new Set<string>();
  const isFirst = (part: MessagePart): boolean =>
    !isToolPart(part) || seen.size < seen.add(part.toolCallId).size;

  async function clean(message: Message): Promise<Message> {
    if (message.role !== "assistant") {
      const parts = message.parts.filter((part) => !isToolPart(part));
      return withNotes({ ...message, parts }, { compaction: undefined });
    }
    const parts = await Promise.all(
      message.parts.filter(isFirst).map((part) => verifyPart(part, signer)),
    );
    const { compaction, mode } = notesOf(message);
    const verdict =
      compaction && (await signer.verify(compactionClaim(compaction), compaction.signature));
    const notes = {
      compaction: verdict === "valid" ? compaction : undefined,
      mode: allow.includes("mode") ? mode : undefined,
    };
    return scrub(withNotes({ ...message, parts }, notes), allow.includes("always"));
  }

  const kept = messages.filter(({ role }) => role !== "system" || allow.includes("system"));
  return Promise.all(kept.map(clean));
}

async function verifyPart(part: MessagePart, signer: Signer): Promise<MessagePart> {
  const fields = { ...part } as Record<string, unknown>;
  for (const name of ["providerMetadata", "callProviderMetadata"]) {
    const metadata = fields[name] as ProviderMetadata | undefined;
    const signature = metadata?.millrace?.signature;
    if (!signature || (await signer.verify(metadataClaim(metadata), signature)) !== "valid") {
      delete fields[name];
    }
  }
  const verified = fields as MessagePart;
  return isToolPart(verified) ? verifyCall(verified, signer) : verified;
}

async function verifyCall(part: ToolPart, signer: Signer): Promise<ToolPart> {
  const notes = toolNotesOf(part);
  const stage = stageOf(part);
  const verdict = await signer.verify(callClaim(callOf(part), stage), notes.signature);
  if (verdict === "valid") return part;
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
  const errorText = mayHaveActed ? INTERRUPTED : isCancelled ? CANCELLED : PROBLEMS[verdict];
  // `replied` has the run announce the result, so that the client stops waiting.
  const isNews = !part.state.startsWith("output-") || notes.replied;
  const settled = { ...call, state: "output-error", errorText } as ToolPart;
  return isNews ? withToolNotes(settled, { replied: true }) : settled;
}

/** Removes what no signature covers, in sub-agents' transcripts too. */
function scrub(message: Message, allowsAlways: boolean): Message {
  return mapToolParts(message, (part) => {
    const { always, messages, interrupted, modelOutput } = toolNotesOf(part);
    const text = interrupted && part.state === "output-error" && { errorText: INTERRUPTED };
    return withToolNotes({ ...part, ...text } as ToolPart, {
      always: allowsAlways ? always : undefined,
      modelOutput: stageOf(part)[0] === "output" ? modelOutput : undefined,
      messages: messages?.map((inner) => scrub(inner, allowsAlways)),
    });
  });
}
