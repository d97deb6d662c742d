import type { ProviderMetadata } from "../../generated/types.js";
import { check } from "../shim/error.js";
import {
  type AnyMessage,
  isToolPart,
  type Message,
  type MessagePart,
  notesOf,
  withNotes,
  withToolNotes,
} from "../shim/message.js";
import { checkHistory } from "../shim/run/input.js";
import {
  callClaim,
  callOf,
  compactionClaim,
  hasOnlySpans,
  lifetimeOf,
  METADATA_FIELDS,
  metadataClaim,
  stageOf,
} from "./claims.js";
import { type Signer, signerFactory } from "./signer.js";

/**
 * Signs the tool results, provider data and summaries in messages that the app trusts, so that a
 * stateless handler with this secret accepts them from this user. Never sign what a client posted.
 *
 * @example
 * const signed = await signHistory(messages, { secret, userId });
 */
export async function signHistory<M extends AnyMessage>(
  messages: readonly M[],
  options: {
    secret: string | readonly string[];
    /** As `authorize` gives it. Without it, the messages are good for every visitor of `anonymous()`. */
    userId?: string;
  },
): Promise<M[]> {
  const { secret, userId = "" } = options ?? {};
  check(typeof userId === "string", "userId", "a string");
  const signer = await signerFactory(secret)(userId);
  // What is signed must be what the page posts, and a Date, for one, does not survive that.
  const copies = checkHistory(JSON.parse(JSON.stringify(messages ?? null)));
  return Promise.all(copies.map((message) => signMessage(message, signer))) as Promise<M[]>;
}

async function signMessage(message: Message, signer: Signer): Promise<Message> {
  if (message.role !== "assistant") return message;
  const parts = await Promise.all(message.parts.map((part) => signPart(part, signer)));
  const { compaction } = notesOf(message);
  if (!compaction) return { ...message, parts };
  const signature = await signer.sign(compactionClaim(compaction));
  return withNotes({ ...message, parts }, { compaction: { ...compaction, signature } });
}

async function signPart(part: MessagePart, signer: Signer): Promise<MessagePart> {
  if (hasOnlySpans(part)) return part;
  const fields = { ...part } as Record<string, unknown>;
  for (const name of METADATA_FIELDS) {
    const metadata = fields[name] as ProviderMetadata | undefined;
    if (!metadata) continue;
    const signature = await signer.sign(metadataClaim(metadata));
    fields[name] = { ...metadata, millrace: { signature } };
  }
  const signed = fields as MessagePart;
  if (!isToolPart(signed)) return signed;
  const stage = stageOf(signed);
  if (stage[0] === "unsigned") return signed;
  const signature = await signer.sign(callClaim(callOf(signed), stage), lifetimeOf(stage));
  return withToolNotes(signed, { signature });
}
