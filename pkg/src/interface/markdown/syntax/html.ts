// Recognises HTML, so that it can be shown as it was written. A few bare tags are drawn instead.

import type { StateBlock, StateInline } from "markdown-it";
import { envOf, indentAt, lineAt, matchAt, pushLeaf, pushSpan, skipMark } from "./state.js";

const TAG =
  /<\/?[a-z][a-z\d-]*(?:\s+[\w:.-]+(?:=(?:"[^"]*"|'[^']*'|[\w/]+))?)*\s*\/?>|<!--.*?-->/isy;
const OPEN_TAG = /<\/?[a-z]{0,7}$/y;
const BLOCK = /^<(?:[!?]|\/?(?:(script|style|pre)|div|p|h\d|table|t[rdh]|[uo]l|li)(?:[\s>]|$))/i;
const DETAILS = /^<details( open)?>\s*(?=<|$)/;
const DETAILS_END = /<\/details>\s*$/;

export function htmlSpan(state: StateInline, isSilent: boolean): boolean {
  const { src, pos } = state;
  if (envOf(state).isOpen && matchAt(OPEN_TAG, src, pos))
    return pushSpan(state, isSilent, src.length, "text", "");
  const tag = matchAt(TAG, src, pos)?.[0];
  return !!tag && pushSpan(state, isSilent, pos + tag.length, "html_inline", tag);
}

/** Lines of HTML, up to a blank one, or to the end of a script, a style sheet or a `pre`. */
export function htmlBlock(
  state: StateBlock,
  start: number,
  end: number,
  isSilent: boolean,
): boolean {
  const first = lineAt(state, start).trimEnd();
  const [isBlock, rawTag] = BLOCK.exec(first) ?? [];
  const isLoneTag = !isSilent && matchAt(TAG, first, 0)?.[0] === first && !/^<br\b/.test(first);
  if (indentAt(state, start) > 3 || !(isBlock || isLoneTag)) return false;
  if (isSilent) return true;
  let line = start + 1;
  for (; line < end; line++) {
    if (rawTag && lineAt(state, line - 1).includes(`</${rawTag}>`)) break;
    if (state.isEmpty(line) ? !rawTag : indentAt(state, line) < 0) break;
  }
  pushLeaf(state, "html_block", state.getLines(start, line, state.blkIndent, false), start, line);
  return true;
}

/** `<details>`, which holds its `<summary>` and any blocks. */
export function details(state: StateBlock, start: number, end: number, isSilent: boolean): boolean {
  const [mark, info] = DETAILS.exec(lineAt(state, start)) ?? [];
  if (!mark || indentAt(state, start) > 3) return false;
  if (isSilent) return true;
  Object.assign(state.push("details", "", 1), { info, map: [start, start] });
  const after = endOfDetails(state, start, end);
  skipMark(state, start, mark.length);
  state.md.block.tokenize(state, summary(state, state.skipEmptyLines(start), after), after);
  state.line = after;
  state.push("details", "", -1);
  return true;
}

/** The line after the one that closes the element, whose closing tag is taken off. */
function endOfDetails(state: StateBlock, start: number, end: number): number {
  let depth = 0;
  let fence: string | undefined;
  for (let line = start; line < end; line++) {
    const text = lineAt(state, line);
    if (text && indentAt(state, line) < 0) return line;
    if (fence) {
      if (text.startsWith(fence)) fence = undefined;
      continue;
    }
    fence = /^(```+(?!.*`)|~~~+)/.exec(text)?.[0];
    if (DETAILS.test(text)) depth++;
    const [closer] = DETAILS_END.exec(text) ?? [];
    if (closer && --depth === 0) {
      state.eMarks[line]! -= closer.length;
      return line + 1;
    }
  }
  return end;
}

/** Reads a summary of up to three lines, if there is one. Returns the line on which the rest starts. */
function summary(state: StateBlock, start: number, end: number): number {
  if (start >= end || !lineAt(state, start).startsWith("<summary>")) return start;
  let text = "";
  let line = start;
  for (; line < Math.min(end, start + 3); line++) {
    const [part, closer] = /.*?(<\/summary>\s*|$)/s.exec(lineAt(state, line))!;
    text += ` ${part}`;
    skipMark(state, line, part.length);
    if (closer) break;
  }
  // Models make a summary bold with tags, since GitHub reads no Markdown there.
  text = text.replace(/<\/?summary>/g, "").replace(/<\/?(b|strong)>/g, "**");
  pushLeaf(state, "summary", text.trim(), start, line);
  return line;
}
