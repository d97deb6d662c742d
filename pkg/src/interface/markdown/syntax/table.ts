// GitHub's tables, but that a pipe in code or maths splits no cell, and no cell is dropped.

import type { StateBlock } from "markdown-it";
import { formulaAt } from "./maths.js";
import { envOf, indentAt, interrupts, LONGEST_TEXT, lineAt, pushLeaf } from "./state.js";

const DELIMITER = /^(?!- )\|?(?:\s*:?-+:?\s*(?:\||$))+\s*$/;

/** Adds a `table`, whose `content` is its row of dashes, of a `row` for each other line. */
export function table(state: StateBlock, start: number, end: number, isSilent: boolean): boolean {
  const isInside = (line: number): boolean =>
    line < end && indentAt(state, line) >= 0 && indentAt(state, line) < 4 && !state.isEmpty(line);
  if (!isInside(start)) return false;
  const header = lineAt(state, start);
  const dashes = isInside(start + 1) ? lineAt(state, start + 1) : "";
  // A header is drawn as one before its dashes have come. `|x| is…` is a sentence.
  const isLast = envOf(state).isOpen && start === state.bMarks.length - 2;
  if (!(isLast && /^\|(?![^\s|]+\| \w)/.test(header))) {
    if (!/[|:]/.test(dashes) || dashes.length > LONGEST_TEXT) return false;
    if (!header.includes("|") || !DELIMITER.test(dashes)) return false;
    const columns = cellsOf(dashes).length;
    if (![split(header, true), split(header, false)].some(({ length }) => length === columns))
      return false;
  }
  if (isSilent) return true;

  Object.assign(state.push("table", "", 1), { content: dashes, map: [start, start] });
  pushLeaf(state, "row", header, start, start + 1);
  if (dashes) state.line++;
  while (isInside(state.line) && !interrupts(state, "blockquote", state.line, end))
    pushLeaf(state, "row", lineAt(state, state.line), state.line, state.line + 1);
  state.push("table", "", -1);
  return true;
}

/** The text of each cell. What is beyond the last of the `columns` joins it. */
export function cellsOf(row: string, columns = Infinity, isOpen = false): string[] {
  let cells = split(row, true, isOpen);
  if (cells.length < columns && !isOpen) {
    // Two cells may each hold a lone backtick or dollar.
    const plain = split(row, false);
    if (plain.length === columns) cells = plain;
  }
  while (cells.length > columns && !cells.at(-1)!.trim()) cells.pop();
  if (cells.length > columns) cells.push(cells.splice(columns - 1).join("|"));
  return cells.map((cell) => cell.trim());
}

function split(row: string, keepsSpans: boolean, isOpen = false): string[] {
  const cells = [""];
  const marks = /\\.|`+|[|$]|[^\\`|$]+|\\/gs;
  marks.lastIndex = row[0] === "|" ? 1 : 0;
  for (let match; (match = marks.exec(row));) {
    const [mark] = match;
    let end = marks.lastIndex;
    const isSought = keepsSpans && row.length <= LONGEST_TEXT;
    const formula = isSought && /^[$\\]/.test(mark) && formulaAt(row, match.index);
    if (formula && (formula.tex || isOpen)) end = formula.end;
    if (isSought && mark[0] === "`") {
      const closer = row.indexOf(mark, end);
      end = closer >= 0 ? closer + mark.length : isOpen ? row.length : end;
    }
    const text = row.slice(match.index, (marks.lastIndex = end));
    // In TeX, a pair of `\|` is a norm.
    const isNorm = formula && text.split("\\|").length % 2 === 1;
    if (mark === "|") cells.push("");
    else cells[cells.length - 1] += isNorm ? text : text.replaceAll("\\|", "|");
  }
  if (cells.length > 1 && !cells.at(-1)!.trim()) cells.pop();
  return cells;
}
