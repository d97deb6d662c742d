// Cites a story's sources for the words that they support.

import type { Message, MessagePart, ToolContext } from "millrace";
import type { Story } from "./stories.js";

type Sources = NonNullable<Story["sources"]>;

/** The sources whose words end in `text`, which follows `before`, with their spans in it. */
function citedIn(text: string, before: string, sources: Sources) {
  return sources.flatMap(({ quote, ...source }) => {
    const found = (before + text).indexOf(quote);
    const end = found + quote.length - before.length;
    if (found < 0 || end <= 0) return [];
    return { ...source, span: { start: Math.max(0, end - quote.length), end } };
  });
}

/** For the step that has just ended, whose text is the last of the reply's. */
export function citeStep(
  reply: Message,
  sources: Sources,
  { addSource }: Pick<ToolContext, "addSource">,
): void {
  const texts = reply.parts.flatMap((part) => (part.type === "text" ? part.text : []));
  const text = texts.pop() ?? "";
  for (const source of citedIn(text, texts.join(""), sources)) addSource?.(source);
}

/** A step that was cut off never reached `afterStep`, so its text is cited when the reply has ended. */
export function withCutTextsCited(reply: Message, sources: Sources): Message {
  const last = reply.parts.findLast(({ type }) => type === "text");
  let before = "";
  const parts = reply.parts.flatMap((part, at): MessagePart[] => {
    if (part.type !== "text" || part === last) return [part];
    const cited = citedIn(part.text, before, sources).map(
      ({ url, title, span }, index): MessagePart => {
        const common = {
          sourceId: `cut-${at}-${index}`,
          title,
          providerMetadata: { millrace: { spans: [span] } },
        };
        return url
          ? { ...common, type: "source-url", url }
          : { ...common, type: "source-document", mediaType: "text/plain" };
      },
    );
    before += part.text;
    return [part, ...cited];
  });
  return parts.length > reply.parts.length ? { ...reply, parts } : reply;
}
