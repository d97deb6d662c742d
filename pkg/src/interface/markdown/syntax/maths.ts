// Finds formulas before Markdown can take their characters for marks.

import type { StateBlock, StateInline } from "markdown-it";
import { indentAt, interrupts, lineAt, matchAt, pushLeaf, pushSpan } from "./state.js";

export interface Formula {
  end: number;
  /** Absent if the formula is not closed. */
  tex?: string;
  isDisplay?: boolean;
}

const OPENER = /\\[([]|\$\$(?!\$)|\\begin\{[a-zA-Z]+\*?\}/y;
/** Code, an escaped bracket and `\\` are matched only to be passed over. */
const MARKS = /`[^`]*`|\\\[[^\\[\]]*\]|\\[\\$()[\]]|\$\$+|\\(?:begin|end)\{[a-zA-Z]+\*?\}/g;
/** Pandoc's rule, but that a letter may not follow either, as in `$HOME/$USER`. */
const DOLLARS = /\$((?:\\.|[^\\$\n`])+)\$(?:(?!\w)|(?=(?:th|s)\b))/y;
const OPERATOR = /[\\^_=+{<>]/;
/** No formula starts with what ends a phrase, or ends with what starts one. */
const FRAGMENT = /^[\p{Pe},.;:/]|[\p{Ps}/~]$|^[^\p{L}\p{N}\p{Sm}]+$/u;
/** A word beside another word or a number, or a letter of a script that formulas are not written in. */
const PROSE = /\p{L}{2} +[\p{L}\d]|[\p{L}\d] +\p{L}{2}|\p{Lo}|\p{sc=Cyrl}/u;
const FUNCTIONS = /\b(?:sin|cos|tan|log|ln|exp|mod|max|min|d[a-z])\b/g;

function closerOf(opener: string): string {
  return opener.replace("(", ")").replace("[", "]").replace("begin", "end");
}

/** Whether text could be part of a formula: it has no words or marks, but in TeX's commands. */
function isTex(text: string): boolean {
  return !/\p{L}{4}|\p{sc=Han}|\*\*|`|^#/u.test(text.replace(/\\[a-z]+|\{[^{}]*\}?/gi, " "));
}

/** A dollar is also a currency's sign, so what is between two must be plainly a formula. */
function readsAsTex(tex: string): boolean {
  if (/\\\S/.test(tex)) return true;
  const isProse = !/[\^_]/.test(tex) && PROSE.test(tex.replace(FUNCTIONS, "+"));
  return !isProse && !FRAGMENT.test(tex);
}

/** The formula that starts at `start`, if one does. */
export function formulaAt(text: string, start: number): Formula | undefined {
  const [opener] = matchAt(OPENER, text, start) ?? [];
  if (text[start] === "$" && text[start - 1] === "$") return undefined;
  if (!opener) return text[start] === "$" ? betweenDollars(text, start) : undefined;

  const closer = closerOf(opener);
  const from = start + opener.length;
  let to = text.indexOf(closer, from);
  // `\\` breaks a line, so `\\]` closes nothing.
  while (to > from && text[to - 1] === "\\" && text[to - 2] !== "\\")
    to = text.indexOf(closer, to + 1);
  const tex = text.slice(from, to < 0 ? undefined : to);
  const end = to < 0 ? text.length : to + closer.length;
  const isAlone = /^\n?$/.test(text[start - 1] ?? "") && /^\n?$/.test(text[end] ?? "");
  if (to < 0) {
    const isEscape = opener === "\\[" && /^[^\\[]*\]/.test(tex);
    const isPrice = opener === "$$" && !isAlone && !(OPERATOR.test(tex) && isTex(tex));
    return isEscape || isPrice ? undefined : { end };
  }
  if (!tex.trim()) return undefined;
  // `\[1\]` in a sentence is a pair of brackets, and `$$` is also a restaurant's price.
  if (opener === "\\[" && !isAlone && /^(\d[\d, ]*|\p{L}{2}[\p{L}\d ]*)$/u.test(tex))
    return undefined;
  if (opener === "$$" && !isAlone && !OPERATOR.test(tex) && /^[),.]|\s\p{L}{2}|^\W+$/u.test(tex))
    return undefined;
  return { end, tex: opener.length > 2 ? opener + tex + closer : tex, isDisplay: opener !== "\\(" };
}

function betweenDollars(text: string, start: number): Formula | undefined {
  if (/[a-z\d]/i.test(text[start - 1] ?? "")) return undefined;
  const [whole, tex] = matchAt(DOLLARS, text, start) ?? [];
  if (whole && tex) {
    const end = start + whole.length;
    const isShell = /[({]/.test(tex[0]!) && text[end] === tex[0];
    const isPadded = /^ .* $/.test(tex) && /\\[a-z]|\^|^ [a-z](_|\S* ?=| $)/i.test(tex);
    const isFormula = !isShell && (isPadded || tex === tex.trim()) && readsAsTex(tex);
    return isFormula ? { end, tex } : undefined;
  }
  // A formula that is cut off keeps its stars and backslashes. A price or a variable is not one.
  const rest = text.slice(start + 1);
  const isFormula = /^(?:[a-z]\b|[a-z]_|\\|\d+[a-z\\^*]\S)[^$\n]*$/i.test(rest) && isTex(rest);
  return isFormula && !/^\d+[a-z]{2}/i.test(rest) ? { end: text.length } : undefined;
}

export function maths(state: StateInline, isSilent: boolean): boolean {
  const mark = state.src[state.pos];
  const formula = (mark === "$" || mark === "\\") && formulaAt(state.src, state.pos);
  // An unclosed formula must not take the `]` of a link's text.
  if (!formula || formula.end > state.posMax || (isSilent && !formula.tex)) return false;
  const { end, tex, isDisplay } = formula;
  return tex
    ? pushSpan(state, isSilent, end, "maths", tex, isDisplay ? "display" : "")
    : pushSpan(state, isSilent, end, "verbatim", "");
}

/** A paragraph with a formula of several lines, none of which starts a list or a heading. */
export function paragraphWithFormula(state: StateBlock, start: number, end: number): boolean {
  let line = start;
  let opening = start;
  let closer = "";
  let hasFormula = false;
  for (;;) {
    for (const mark of lineAt(state, line).match(MARKS) ?? []) {
      if (mark === closer) closer = "";
      else if (!closer && matchAt(OPENER, mark, 0)?.[0] === mark) {
        opening = line;
        closer = closerOf(mark);
      }
    }
    const next = closer ? state.skipEmptyLines(line + 1) : end;
    if (next < end && indentAt(state, next) >= Math.min(0, indentAt(state, opening))) {
      const isCertain = next === line + 1 && closerOf(lineAt(state, opening).trim()) === closer;
      if (isCertain || isTex(lineAt(state, next).split(closer, 1)[0]!)) {
        line = next;
        hasFormula = true;
        continue;
      }
    }
    closer = "";
    if (++line >= end || /^(=*|-+)\s*$/.test(lineAt(state, line))) break;
    if (interrupts(state, "paragraph", line, end)) break;
  }
  if (!hasFormula) return false;
  const text = state.getLines(start, line, state.blkIndent, false).trim();
  return Boolean(pushLeaf(state, "paragraph", text, start, line));
}
