// A turn of another project's client on a handler with no store. The client hands back what was
// signed, and the history is then checked as any posted one is.

import { isToolPart, type Message, toolNotesOf, type ToolPart } from "../../shim/message.js";
import { isOpen } from "../../shim/run/call-state.js";
import { isObject } from "../../shim/run/input.js";
import { applyReplies } from "../../shim/run/pending.js";
import type { Admitted } from "../admission.js";
import { checked } from "../body.js";
import { Refusal } from "../refusal.js";
import { runStateless } from "../stateless.js";
import { encoded } from "./encoded.js";
import { type Describe, type PostedTurn, repliesFor } from "./turn.js";

export const needsStore = (what: string): Refusal =>
  new Refusal(400, "unsupported", `${what} needs a handler with a \`store\`.`);

export async function serveStateless(
  { threadId, answers, body, canReset, ...turn }: PostedTurn,
  admitted: Admitted,
  describe: Describe,
): Promise<Response> {
  const withAnswers = (message: Message): Message =>
    applyReplies([message], repliesFor(message, answers))[0] as Message;
  const kept = turn.messages.filter(({ parts }) => parts.length > 0);
  const messages = checked(() => kept.map(withAnswers));
  const last = kept.at(-1);
  const goesOn = last?.role === "assistant" && turn.intent !== "regenerate";
  const isUnsigned = (part: ToolPart): boolean => {
    const { approved, output } = answers.get(part.toolCallId) ?? {};
    return (approved ?? output) !== undefined && !toolNotesOf(part).signature;
  };
  if (goesOn && last.parts.filter(isToolPart).some(isUnsigned)) {
    throw needsStore("This client did not hand back a call's signature, so its answer");
  }

  await admitted.countTurn();
  const post = { ...body, threadId, messages, trigger: goesOn ? "resume" : "send", canReset };
  const setup = describe({ resumed: goesOn ? messages.at(-1) : undefined });
  const { caller, settings } = admitted;
  return encoded(
    { ...setup, isStateless: true },
    async () => runStateless(post, caller, await admitted.signer(), settings),
    async () => ({}),
  );
}

/**
 * A call as the handler last had it. `handed` is the JSON that the encoder gave the client to keep,
 * which is the part without what the client shows anyway.
 */
export function restoredCall(shown: ToolPart, handed: unknown): ToolPart {
  const kept = parsedObject(handed) as Partial<ToolPart> | undefined;
  if (typeof kept?.state !== "string") return shown;
  const { type, toolCallId, output, errorText } = shown;
  // Versions 5 and 6 of the AI SDK keep a failed call's input under another name.
  const input =
    "rawInput" in kept ? undefined : (shown.input ?? (shown as { rawInput?: unknown }).rawInput);
  const part = { ...kept, type, toolCallId, input } as ToolPart;
  if (isOpen(part)) return part;
  if (part.state === "output-available") return { ...part, output };
  return part.state === "output-error" ? { ...part, errorText: errorText ?? "" } : part;
}

export function parsedObject(json: unknown): object | undefined {
  try {
    const value: unknown = JSON.parse(json as string);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
