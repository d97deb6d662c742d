import type { Block } from "../blocks.js";
import { h, type MarkdownElement } from "../nodes.js";
import type { Citation } from "../options.js";
import { type DrawContext, SETTINGS } from "./context.js";
import { type Insert, link } from "./spans.js";

/** The marks of a block, in order, each with its place in the block's text. */
export function marksIn({ line: first, text }: Block, context: DrawContext): Insert[] {
  const marks: Insert[] = [];
  let lines;
  for (const { citation, line, lead: whole } of context.marks.values()) {
    const own = (lines ??= text.split("\n"))[line - first]?.trimStart();
    if (own === undefined) continue;
    // The block's text lacks the bullets and quotes that its lines begin with.
    let lead = whole;
    while (!own.startsWith(lead.slice(0, own.length))) lead = lead.slice(1);
    const start = lines.slice(0, line - first + 1).join("\n").length - own.length;
    const last = new Intl.Segmenter()
      .segment(text)
      .containing(start + Math.min(lead.length, own.length) - 1);
    marks.push({
      at: last ? last.index + last.segment.length : 0,
      node: drawMark(citation, context),
    });
  }
  return marks.sort((one, other) => one.at - other.at);
}

function drawMark(citation: Citation, context: DrawContext): MarkdownElement {
  context.depend(SETTINGS);
  const { number, url = "", title = url } = citation;
  const [anchor] = link(url, [], context, citation.title) as MarkdownElement[];
  const { tag, attributes } =
    anchor ??
    (context.onCitationClick
      ? h("button", { type: "button", title })
      : h("span", { role: "note", title }));
  const mark = h(tag, { ...attributes, "aria-label": `${number}: ${title}` }, [`${number}`]);
  const onClick = (event: Event): unknown => context.onCitationClick?.(citation, event);
  return { ...h("sup", { class: "md-citation", part: "citation" }, [mark]), onClick };
}
