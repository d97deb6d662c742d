// Which files to leave out after a failure at a backend that does not run our loop. The loop finds
// that out by asking again (src/agent/files). Such a backend may have stored the message or run
// tools, so a turn is never posted again unasked, and the person's next turn is the trial.

import type { Failure } from "../../../generated/types.js";
import type { Message } from "../message.js";
import { isRefusal, isWithheld, leftOutOf } from "./left-out.js";
import { filesIn, mapFiles, type PlacedFile, withFileNotes } from "./places.js";

export interface Verdict {
  cause: "refused" | "too-long";
  blamed: PlacedFile[];
  /** The turn has failed without these too, so they were not at fault. */
  cleared: PlacedFile[];
}

/** A model charges an image as about this much text, whatever its bytes. */
const IMAGE_CHARACTERS = 4_000;
const TOO_LARGE = 413;

export function judge(failure: Failure, messages: readonly Message[]): Verdict {
  const { code, status } = failure;
  if (code === "context_overflow" || status === TOO_LARGE) {
    return { cause: "too-long", blamed: heaviest(messages, status === TOO_LARGE), cleared: [] };
  }
  if (code !== "bad_request" && code !== "provider_error") {
    return { cause: "refused", blamed: [], cleared: [] };
  }
  const waiting = unanswered(messages);
  const sent = sentIn(waiting);
  const promptId = messages.findLast(({ role }) => role === "user")?.id;
  const pointedAt = sent.filter((one) => isPointedAt(one, failure.message, sentIn(messages)));
  // One failure may be chance, or the fault of the words. A second with the same file is less so.
  const failedTwice = sent.filter(({ messageId }) => messageId !== promptId);
  const blamed = pointedAt.length > 0 ? pointedAt : failedTwice;
  const cleared = filesIn(waiting).filter(({ file }) => isRefusal(leftOutOf(file)?.cause));
  return { cause: "refused", blamed, cleared: blamed.length > 0 ? [] : cleared };
}

/** The files that made a request too large. None, if it is the conversation itself. */
export function heaviest(messages: readonly Message[], isInBytes: boolean): PlacedFile[] {
  const weigh = ({ file }: PlacedFile): number =>
    isInBytes || !isImage(file) ? String(file.url).length : IMAGE_CHARACTERS;
  const sum = (files: PlacedFile[]): number => files.reduce((all, file) => all + weigh(file), 0);
  const words = messages.map((message) =>
    mapFiles(withFileNotes(message), () => ({ type: "text", text: "" })),
  );
  const total = JSON.stringify(words).length + sum(sentIn(messages));
  const largestOf = (files: PlacedFile[], share: number): PlacedFile[] | undefined => {
    const most = files.reduce((max, file) => Math.max(max, weigh(file)), 0);
    const large = files.filter((file) => weigh(file) >= most / 10);
    return sum(large) >= total * share ? large : undefined;
  };
  // The conversation fitted before the new files came, so a smaller share is enough to blame them.
  return largestOf(sentIn(unanswered(messages)), 0.1) ?? largestOf(sentIn(messages), 0.5) ?? [];
}

/** The messages whose files no model is known to have taken. */
export function unanswered(messages: readonly Message[]): Message[] {
  const isAnswer = ({ role, parts }: Message): boolean =>
    role === "assistant" && parts.some(({ type }) => /^(text|reasoning|.*tool)/.test(type));
  const last = messages.findLastIndex(isAnswer);
  // A steer or a tool's file is in the reply that is being written.
  return messages.slice(Math.min(last + 1, messages.length - 1));
}

function sentIn(messages: readonly Message[]): PlacedFile[] {
  return filesIn(messages).filter(({ file, origin }) => origin !== "model" && !isWithheld(file));
}

/** By its name, or as "the image" or "the PDF" if the request has only one. */
function isPointedAt({ file }: PlacedFile, said: string, all: PlacedFile[]): boolean {
  if (file.filename?.includes?.(".") && said.includes(file.filename)) return true;
  const isOfKind = (other: PlacedFile["file"]): boolean =>
    isImage(other)
      ? /\bimage\b/i.test(said)
      : other.mediaType === "application/pdf" && /\bpdf\b/i.test(said);
  return isOfKind(file) && all.filter((other) => isOfKind(other.file)).length === 1;
}

function isImage({ mediaType }: PlacedFile["file"]): boolean {
  return String(mediaType).startsWith("image");
}
