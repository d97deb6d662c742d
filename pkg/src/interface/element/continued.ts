import type { CitedText } from "../markdown/with-citations.js";
import type { MessagePart } from "../../shim/message.js";
import { isContinueMark } from "../../shim/run/continuation.js";

const FENCE = /^([ \t]*)(`{3,}|~{3,})([^`\n]*)$/gm;

/** By the later of two texts: the two as one. A part that has not changed is not drawn again. */
const joins = new WeakMap<CitedText, { earlier: CitedText; joined: CitedText }>();

/**
 * Joins the text before each Continue to the text after it, so that a sentence, a list or a block of
 * code that was cut in two is drawn as one.
 */
export function withTextsJoined(parts: MessagePart[]): MessagePart[] {
  if (!parts.some(isContinueMark)) return parts;
  const shown: MessagePart[] = [];
  let cutAt = -1;
  for (const part of parts) {
    if (isContinueMark(part)) {
      cutAt = shown.findLastIndex(({ type }) => type === "text");
    } else if (part.type === "text" && cutAt >= 0) {
      shown[cutAt] = join(shown[cutAt] as CitedText, part);
      cutAt = -1;
    } else {
      // After a call, the model begins anew.
      if ("toolCallId" in part) cutAt = -1;
      shown.push(part);
    }
  }
  return shown;
}

function join(earlier: CitedText, later: CitedText): CitedText {
  const known = joins.get(later);
  if (known?.earlier === earlier) return known.joined;
  const { head, tail } = seam(earlier.text, later.text);
  const shift = head.length + tail.length - later.text.length;
  const moved = later.citations?.map((it) => ({
    ...it,
    start: it.start + shift,
    end: it.end + shift,
  }));
  const citations = [...(earlier.citations ?? []), ...(moved ?? [])];
  const joined = { ...later, text: head + tail, citations };
  joins.set(later, { earlier, joined });
  return joined;
}

/** The two texts as they fit together. A model that goes on in a block of code often opens it again. */
function seam(head: string, tail: string): { head: string; tail: string } {
  const [opener, indent, marks, language] = openFence(head) ?? [];
  // Another fence within a block of Markdown is part of it.
  if (!opener || (/^\s*(markdown|md)/.test(language!) && !tail.trimStart().startsWith(opener)))
    return { head, tail };
  const [again, preface] = /^\s*(.+\n+)??[ \t]*(?:`{3,}|~{3,})(?:\w.*\n?|\n(?=.))/.exec(tail) ?? [];
  if (!again) return { head, tail };
  if (preface) {
    // After a line of the code, a bare fence closes it. One with a language follows a sentence.
    const isClosing = /[`~]\n$/.test(again);
    return { head: isClosing ? head : `${head.trimEnd()}\n${indent}${marks}\n\n`, tail };
  }
  const code = tail.slice(again.length);
  const lineStart = head.lastIndexOf("\n") + 1;
  const cutLine = head.slice(lineStart).trim();
  const startsLineAgain = code.trimStart().startsWith(cutLine);
  return { head: startsLineAgain ? head.slice(0, lineStart) : head, tail: code };
}

/** The fence of the block of code in which the text ends, if it does. */
function openFence(text: string): RegExpExecArray | undefined {
  let open: RegExpExecArray | undefined;
  for (const fence of text.matchAll(FENCE)) {
    if (!open) open = fence;
    else if (fence[2]!.startsWith(open[2]!) && !fence[3]!.trim()) open = undefined;
  }
  return open;
}
