import type { Block } from "../blocks.js";
import { countWords, directionOf, directionOfMost, type WordCount } from "../direction.js";
import { h, type MarkdownElement, type MarkdownNode } from "../nodes.js";
import type { MarkdownLabels } from "../options.js";
import { marksIn } from "./citations.js";
import { drawCode } from "./code.js";
import { type DrawContext, SETTINGS } from "./context.js";
import { grouped } from "./groups.js";
import { drawText, verbatim } from "./spans.js";
import { drawTable } from "./table.js";

/** How many items are their list's own children. Later ones are in groups. */
const UNGROUPED = 32;

const wordCounts = new WeakMap<Block, WordCount>();

/** Gives a block's earlier drawing if that still holds, and otherwise calls `draw`. */
export type Remembered = (block: Block, draw: () => MarkdownElement) => MarkdownElement;

export function drawBlocks(
  blocks: Block[],
  context: DrawContext,
  remembered: Remembered,
): MarkdownElement[] {
  // Models number every step "1.", and do not indent the bullets or the code between the steps.
  let steps = 0;
  return blocks.filter(isShown).map((block) => {
    const { type, children } = block;
    const element = remembered(block, () => drawBlock(block, context, remembered));
    const before = steps;
    if (type === "ordered_list" && children.every(({ info }) => info === "1")) {
      steps += children.length;
      if (before > 0)
        return { ...element, attributes: { ...element.attributes, start: `${before + 1}` } };
    } else if (type !== "bullet_list" && type !== "code") steps = 0;
    return element;
  });
}

/** `[Error]: failed` has the form of a link's definition, but was meant to be read. */
function isShown({ type, text }: Block): boolean {
  return type !== "reference_definition" || /\]:\s*[^\s/#:<@.]+\.*(\s|$)/.test(text);
}

function drawBlock(block: Block, context: DrawContext, remembered: Remembered): MarkdownElement {
  const { type, text, info, children, isOpen } = block;
  const inner = (): MarkdownElement[] => drawBlocks(children, context, remembered);
  const spans = (): MarkdownNode[] => drawText(text, isOpen, context, marksIn(block, context));
  const dir = (): string => directionOfMost(wordsIn(block));
  switch (type) {
    case "paragraph":
      return h(
        "p",
        { dir: directionOf(text) },
        info ? [markOf(info, context), ...spans()] : spans(),
      );
    case "summary":
      return h("summary", {}, spans());
    case "details":
      return h("details", { dir: dir(), ...(info && { open: true }) }, inner());
    case "heading": {
      // The page's own headings rank above a reply's.
      const level = `${Math.min(Number(info[1]) + 1, 6)}`;
      const attributes = { role: "heading", "aria-level": level, dir: directionOf(text) };
      return h("p", attributes, spans());
    }
    case "lines":
      return h("div", {}, items(inner()));
    case "blockquote": {
      const alert = children[0]?.type === "paragraph" && children[0].info.toLowerCase();
      const attributes = alert && { class: `md-alert md-${alert}`, role: "note" };
      return h("blockquote", { dir: dir(), ...attributes }, inner().map(undirected));
    }
    case "bullet_list":
      return h("ul", { dir: dir() }, items(inner()));
    case "ordered_list": {
      const start = Number(children[0]!.info);
      const list = h("ol", { start: `${start}`, dir: dir() }, items(inner()));
      // The style sheet leaves room for two digits.
      const digits = `${start + children.length - 1}`.length;
      return digits > 2 ? { ...list, style: { "padding-inline-start": `${digits + 2}ch` } } : list;
    }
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
      return drawTable(block, dir(), context, remembered);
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

function wordsIn(block: Block): WordCount {
  let count = wordCounts.get(block);
  if (count) return count;
  count = countWords(block.text);
  for (const child of block.type === "code" ? [] : block.children) {
    const { rtl, ltr } = wordsIn(child);
    count.rtl += rtl;
    count.ltr += ltr;
  }
  wordCounts.set(block, count);
  return count;
}

/** An item's first text stays beside its marker, as a Latin name in an Arabic list must. */
function undirected(element: MarkdownElement, index: number): MarkdownElement {
  const { dir, ...attributes } = element.attributes;
  return index === 0 && dir !== "rtl" && !element.code ? { ...element, attributes } : element;
}

/** The title of an alert, or the checkbox of a task. */
function markOf(info: string, context: DrawContext): MarkdownElement {
  context.depend(SETTINGS);
  const title = context.labels[info.toLowerCase() as keyof MarkdownLabels];
  if (title) return h("strong", {}, [title]);
  const isChecked = info !== " ";
  const label = context.labels[isChecked ? "completed" : "pending"];
  const attributes = { type: "checkbox", disabled: true, "aria-label": label } as const;
  return h("input", isChecked ? { ...attributes, checked: true } : attributes);
}
