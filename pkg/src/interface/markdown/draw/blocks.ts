import type { Block } from "../blocks.js";
import { h, type MarkdownElement, type MarkdownNode } from "../nodes.js";
import { marksIn } from "./citations.js";
import { drawCode } from "./code.js";
import { type DrawContext, SETTINGS } from "./context.js";
import { grouped } from "./groups.js";
import { drawText, verbatim } from "./spans.js";
import { drawTable } from "./table.js";

/** How many items are their list's own children. Later ones are in groups. */
const UNGROUPED = 32;

/** Gives a block's earlier drawing if that still holds, and otherwise calls `draw`. */
export type Remembered = (block: Block, draw: () => MarkdownElement) => MarkdownElement;

export function drawBlocks(
  blocks: Block[],
  context: DrawContext,
  remembered: Remembered,
): MarkdownElement[] {
  return blocks
    .filter(isShown)
    .map((block) => remembered(block, () => drawBlock(block, context, remembered)));
}

/** `[Error]: failed` has the form of a link's definition, but was meant to be read. */
function isShown({ type, text }: Block): boolean {
  return type !== "reference_definition" || /\]:\s*[^\s/#:<@.]+\.*(\s|$)/.test(text);
}

function drawBlock(block: Block, context: DrawContext, remembered: Remembered): MarkdownElement {
  const { type, text, info, children, isOpen } = block;
  const inner = (): MarkdownElement[] => drawBlocks(children, context, remembered);
  const spans = (): MarkdownNode[] => drawText(text, isOpen, context, marksIn(block, context));
  switch (type) {
    case "paragraph": {
      const nodes = spans();
      return h("p", { dir: "auto" }, info ? [checkbox(info !== " ", context), ...nodes] : nodes);
    }
    case "heading": {
      // The page's own headings rank above a reply's.
      const level = `${Math.min(Number(info[1]) + 1, 6)}`;
      const attributes = { role: "heading", "aria-level": level, dir: "auto" };
      return h("p", attributes, spans());
    }
    case "lines":
      return h("div", {}, items(inner()));
    case "blockquote":
      return h("blockquote", { dir: "auto" }, inner().map(undirected));
    case "bullet_list":
      return h("ul", { dir: "auto" }, items(inner()));
    case "ordered_list":
      return h("ol", { start: `${Number(children[0]!.info)}`, dir: "auto" }, items(inner()));
    case "list_item": {
      const isTask = children[0]?.type === "paragraph" && children[0].info;
      return h("li", isTask ? { class: "md-task" } : {}, inner().map(undirected));
    }
    case "footnote":
      return h("div", { class: "md-footnote", role: "note", tabindex: "-1" }, [
        h("sup", {}, [info.slice(1)]),
        h("div", {}, inner()),
      ]);
    case "table":
      return drawTable(block, context, remembered);
    case "code": {
      // Code stays as it was written, so its marks follow it.
      const marks = children.flatMap((piece) => marksIn(piece, context)).map(({ node }) => node);
      const code = drawCode(block, context);
      return marks.length > 0 ? h("div", {}, [code, ...marks]) : code;
    }
    case "hr":
      return h("hr");
    default:
      return verbatim("p", text.trimEnd());
  }
}

function items(nodes: MarkdownElement[]): MarkdownElement[] {
  const later = grouped(nodes, UNGROUPED, (group) =>
    h("div", { class: "md-group", role: "none" }, group),
  );
  return nodes.slice(0, UNGROUPED).concat(later);
}

/** A list or a quote takes its direction from its first text, unless that has one of its own. */
function undirected(element: MarkdownElement, index: number): MarkdownElement {
  const { dir, ...attributes } = element.attributes;
  return index === 0 && dir === "auto" ? { ...element, attributes } : element;
}

function checkbox(isChecked: boolean, context: DrawContext): MarkdownElement {
  context.depend(SETTINGS);
  const label = context.labels[isChecked ? "completed" : "pending"];
  const attributes = { type: "checkbox", disabled: true, "aria-label": label } as const;
  return h("input", isChecked ? { ...attributes, checked: true } : attributes);
}
