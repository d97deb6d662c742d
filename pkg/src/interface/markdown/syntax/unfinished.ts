// Reads the end of a growing text as it is likely to go on, so that its marks do not flash by.

import type { Delimiter, StateInline } from "markdown-it";
import { envOf, matchAt, pushSpan } from "./state.js";

/** A line that so far has only the marks of a block, such as `##`, `|--` or `- [x`. */
export const ONLY_MARKS = /^[\s>*+_=#`~|:-]*(?:\[[ xX]?\]? ?|\[[^\]]+\]:\s*|\[!\w*)?$/;

/** A link or an image up to its target, or a footnote's label. `[0, 1)` and `a[i` are none. */
const OPEN_LINK =
  /!?\[((?:[^[\]\n]|\[[^[\]\n]*\])*)\]\((?:[^()\s]| (?<=:\/\/[^\n]{1,200})|\([^()\s]*(?:\)|$))*(?: "[^"\n]*"?| )?$|(?<!\w)!?\[((?:[\p{L}*`][^[\]\n]{0,100})?)\]?$|\[\^[^\s\]]*$/uy;
/** How far a lone `*` or `_` is followed in the hope of its partner. */
const LONGEST_EMPHASIS = 120;

function isAtOpenEnd(state: StateInline, isSilent: boolean): boolean {
  return !isSilent && envOf(state).isOpen && state.posMax === state.src.length;
}

/** Code whose closing backticks have not all come. */
export function openCode(state: StateInline, isSilent: boolean): boolean {
  const { src, pos } = state;
  if (src[pos] !== "`" || !isAtOpenEnd(state, isSilent)) return false;
  const [marks, ...later] = src.slice(pos).match(/`+/g)!;
  const code = src.slice(pos + marks.length).replace(/(?<!`)`+$/, "");
  if (later.includes(marks) || code.includes("\n")) return false;
  return pushSpan(state, false, src.length, code ? "code_inline" : "text", code);
}

/** Shows only the text of a link that is not whole, so that half a URL is never followed. */
export function openLink(state: StateInline, isSilent: boolean): boolean {
  const { src, pos } = state;
  const link = isAtOpenEnd(state, isSilent) && matchAt(OPEN_LINK, src, pos);
  if (!link) return false;
  state.pos = src.indexOf("[", pos) + 1;
  state.posMax = state.pos + (link[1] ?? link[2] ?? "").length;
  state.md.inline.tokenize(state);
  state.pos = state.posMax = src.length;
  return true;
}

/** Runs once emphasis is paired: closes what is still open, and hides a mark at the very end. */
export function closeEmphasis(state: StateInline): void {
  if (!envOf(state).isOpen) return;
  const { delimiters, tokens } = state;
  const textOf = (from: number, to?: number): string =>
    tokens
      .slice(Math.max(0, from), to)
      .reduce((text, { content, markup }) => text + (content || markup || " "), "");
  const open: Delimiter[] = [];
  // A text with more marks than this is not prose.
  for (let index = 0; index < delimiters.length && delimiters.length < 400; index++) {
    const delimiter = delimiters[index]!;
    if (delimiter.end >= 0) {
      index = delimiter.end;
      continue;
    }
    const rest = textOf(delimiter.token);
    // Not the stars of `2**8` or `a*b`.
    const isInWord = /[a-z\d)][*_~]*$/i.test(textOf(delimiter.token - 3, delimiter.token));
    const isLikely =
      delimiter.length !== 1 || (/^.\p{L}.*$/u.test(rest) && rest.length < LONGEST_EMPHASIS);
    if (/^[*_~]+$/.test(rest) && (!isInWord || open.length > 0))
      tokens[delimiter.token]!.content = "";
    else if (delimiter.open && !isInWord && isLikely) open.push(delimiter);
  }
  const last = tokens.at(-1);
  // Half of the two tildes that end a strike.
  if (last?.type === "text" && open.some(({ marker }) => marker === 0x7e))
    last.content = last.content.replace(/~$/, "");
  for (const opener of open.reverse()) {
    state.push("text", "", 0);
    opener.end = delimiters.push({ ...opener, token: tokens.length - 1, end: -1 }) - 1;
  }
}
