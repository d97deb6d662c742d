// Blocks as models write them, where CommonMark reads them otherwise or not at all.

import type { StateBlock } from "markdown-it";
import { envOf, indentAt, lineAt, pushLeaf, skipMark } from "./state.js";

const DEEPEST = 48;

/** The language of a fence that may hold others. */
export const MARKDOWN = /^\s*(markdown|mdx?)(\s|$)/i;

/** Shows a line that is nested too deeply as it was written. markdown-it would drop it. */
export function tooDeep(state: StateBlock, start: number): boolean {
  if (state.level < DEEPEST) return false;
  return Boolean(pushLeaf(state, "html_block", lineAt(state, start), start, start + 1));
}

/** Makes the fences inside a `markdown` fence count as indented, so that they do not close it. */
export function innerFences(state: StateBlock, start: number, end: number): false {
  const [, marks, language] = /^(`{3,}|~{3,}(?!~))([^`]*)$/.exec(lineAt(state, start)) ?? [];
  if (!marks || !MARKDOWN.test(language!)) return false;
  for (let line = start + 1, depth = 0; line < end; line++) {
    const text = lineAt(state, line);
    if (text && indentAt(state, line) < 0) break;
    if (!text.startsWith(marks) || indentAt(state, line) > 3) continue;
    const info = text.replace(/^[`~]+/, "").trim();
    if (info.includes("`")) continue;
    // With no language, a fence opens if it is introduced, and its content follows at once.
    const isIntroduced = /^$|^#|[:：]$/.test(lineAt(state, line - 1)) && line > start + 1;
    if (info || (depth === 0 && isIntroduced && line + 1 < end && !state.isEmpty(line + 1)))
      depth++;
    else if (depth-- === 0) break;
    state.sCount[line]! += 4;
  }
  return false;
}

/** In a numbered item, takes two spaces for the children's indentation if its first child does. */
export function shallowChildren(state: StateBlock, start: number, end: number): false {
  const item = state.tokens.at(-1);
  if (item?.type !== "list_item_open" || !item.info || item.map![0] !== start) return false;
  let line = start + 1;
  while (line < end && indentAt(state, line) >= 0 && /^\p{L}/u.test(lineAt(state, line))) line++;
  line = state.skipEmptyLines(line);
  if (line >= end || indentAt(state, line) >= 0 || indentAt(state, line) < -2) return false;
  const marker = state.src.slice(state.bMarks[start], state.eMarks[start]).search(/\d/);
  const isSibling = /^(?!1[.)])\d+[.)]/.test(lineAt(state, line));
  if (!isSibling && state.sCount[line]! >= marker + 2) state.blkIndent = state.sCount[line]!;
  return false;
}

/** `[^label]: text`, which goes on in the lines that are indented under it. */
export function footnote(
  state: StateBlock,
  start: number,
  end: number,
  isSilent: boolean,
): boolean {
  const [marker, label] = /^\[(\^[^\s[\]]+)\]:[ \t]*/.exec(lineAt(state, start)) ?? [];
  if (!marker || !label || indentAt(state, start) > 3) return false;
  if (isSilent) return true;

  const { blkIndent, sCount } = state;
  const meta = { label: label.toLowerCase() };
  envOf(state).references[meta.label] = { href: "", title: "" };
  Object.assign(state.push("footnote", "", 1), { info: label, meta, map: [start, start] });
  skipMark(state, start, marker.length);
  sCount[start]! += 2;
  state.blkIndent = sCount[start]!;
  state.md.block.tokenize(state, start, end);
  state.blkIndent = blkIndent;
  state.push("footnote", "", -1);
  return true;
}
