import type { Block } from "../blocks.js";
import { directionOf } from "../direction.js";
import { h, type MarkdownElement, type MarkdownNode, textOf } from "../nodes.js";
import { CJK } from "../syntax/spans.js";
import { cellsOf } from "../syntax/table.js";
import { marksIn } from "./citations.js";
import type { DrawContext } from "./context.js";
import { grouped } from "./groups.js";
import { drawText, verbatim } from "./spans.js";

/**
 * A browser measures every cell of a table when one changes. So a table with more rows than this
 * takes its columns' widths from these, and is laid out in groups of rows that do not affect each other.
 */
const MEASURED_ROWS = 48;

/** By the last row that was measured. */
const widths = new WeakMap<MarkdownElement, Record<string, string>>();

type DrawRow = (row: Block, draw: () => MarkdownElement) => MarkdownElement;

export function drawTable(
  block: Block,
  dir: string,
  context: DrawContext,
  remembered: DrawRow,
): MarkdownElement {
  const { text: dashes, children } = block;
  const header = children[0]!;
  const alignments = dashes
    ? cellsOf(dashes).map((cell) =>
        !cell.endsWith(":") ? "" : cell[0] === ":" ? "center" : "right",
      )
    : cellsOf(header.text, Infinity, header.isOpen).map(() => "");
  // Short rows are filled up, so a little text could ask for a great many cells.
  const size = children.reduce((sum, row) => sum + row.text.length + 1, dashes.length);
  if (alignments.length * children.length > size) {
    const [first, ...rest] = children.map((row) => row.text);
    return verbatim("p", [first, dashes, ...rest].join("\n"));
  }

  const drawRow = (row: Block, tag: string): MarkdownElement => {
    const { text, isOpen } = row;
    // A mark goes at the end of its cell.
    const marks = marksIn(row, context).map(({ at, node }) => ({
      column: cellsOf(text.slice(0, at), alignments.length, true).length - 1,
      at: Infinity,
      node,
    }));
    const cells = cellsOf(text, alignments.length, isOpen);
    const isCellOpen = isOpen && !text.trimEnd().endsWith("|");
    const drawCell = (alignment: string, column: number): MarkdownNode => {
      const cell = cells[column] ?? "";
      const attributes: Record<string, string> = tag === "th" ? { scope: "col" } : {};
      if (alignment) attributes.class = `md-${alignment}`;
      if (directionOf(cell) === "rtl") attributes.dir = "rtl";
      // These scripts can break after any character, so a short text is kept whole and a long one wide.
      if (cell.length > 8 && CJK.test(cell)) attributes["data-wide"] = "";
      const inserts = marks.filter((mark) => mark.column === column);
      const isLast = isCellOpen && column === cells.length - 1;
      return h(tag, attributes, drawText(cell, isLast, context, inserts, true));
    };
    return h("tr", {}, alignments.map(drawCell));
  };
  // The header is there before the alignments are, so it is always drawn again.
  const head = drawRow(header, "th");
  const rows = children.slice(1).map((row) => remembered(row, () => drawRow(row, "td")));

  const isLong = rows.length > MEASURED_ROWS;
  const sections = [
    h("thead", {}, [head]),
    h("tbody", {}, rows.slice(0, MEASURED_ROWS)),
    ...grouped(rows, MEASURED_ROWS, (group) => h("tbody", {}, group)),
  ];
  const attributes = {
    class: isLong ? "md-table md-long" : "md-table",
    tabindex: "0",
    dir,
  };
  const element = h("div", attributes, [h("table", {}, sections)]);
  if (!isLong) return element;
  const last = rows[MEASURED_ROWS - 1]!;
  if (!widths.has(last)) widths.set(last, measure([head, ...rows.slice(0, MEASURED_ROWS)]));
  return { ...element, style: widths.get(last) };
}

/** In `ch`, of which a Chinese, Japanese or Korean character takes two. */
function widthOf(cell: MarkdownNode): number {
  const text = textOf(cell);
  return text.length + text.split(CJK).length - 1;
}

/** Shares the width by the longest text of each column, and gives each room for a word or two. */
function measure(rows: MarkdownElement[]): Record<string, string> {
  const lengths = rows[0]!.children.map((_, column) =>
    Math.min(60, Math.max(...rows.map(({ children }) => widthOf(children[column]!))) + 5),
  );
  const least = lengths.map((length) => Math.min(length, 18));
  return {
    "--_columns": lengths.map((length, at) => `minmax(${least[at]}ch,${length}fr)`).join(" "),
    "--_least": `${least.reduce((sum, length) => sum + length)}ch`,
  };
}
