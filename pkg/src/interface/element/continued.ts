import type { CitedText } from "../markdown/with-citations.js";
import type { MessagePart } from "../../shim/message.js";
import { isContinueMark } from "../../shim/run/continuation.js";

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
  const { length } = earlier.text;
  const moved = later.citations?.map((it) => ({
    ...it,
    start: it.start + length,
    end: it.end + length,
  }));
  const citations = [...(earlier.citations ?? []), ...(moved ?? [])];
  const joined = { ...later, text: earlier.text + later.text, citations };
  joins.set(later, { earlier, joined });
  return joined;
}
