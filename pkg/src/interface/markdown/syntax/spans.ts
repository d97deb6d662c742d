// Marks within a line, where models or CJK text need other rules than CommonMark's.

import type { StateInline } from "markdown-it";
import { envOf, matchAt, pushSpan } from "./state.js";

const CJK = /[\p{scx=Han}\p{scx=Kana}\p{scx=Hira}\p{scx=Hang}\uff00-\uffef]/u;
const PLAIN = /(?:(?!\b(?:https?:\/\/|www\.))[^\n!$&*<[\\\]_`~])+/iy;
/** The host is ASCII. The rest ends at a space, a mark or full-width punctuation. */
const BARE_LINK =
  /\b(?:https?:\/\/|www\.)[\w[][\w.:@%[\]-]*(?:[/?#](?:(?!\*\*|~~)[^\s<`‘-”…、-〄〈-〟！-／：-＠［-｀｛-･])*)?/iy;
const FOOTNOTE = /\[(\^[^\s[\]]+)\](?!\()/y;

type Run = ReturnType<StateInline["scanDelims"]>;

/** Corrects whether the run of `*` or `~` at `start` can open and close emphasis. */
export function adjustRun(run: Run, text: string, start: number): Run {
  const end = start + run.length;
  const [before = " ", after = " "] = [text[start - 1], text[end]];
  const isProduct = run.length > 1 ? /\d\d/ : /[\d)][\d(]/;
  if (text[start] === "*" && isProduct.test(before + after))
    return { ...run, can_open: false, can_close: false };
  // CommonMark wants a space beyond punctuation, and these scripts have none.
  const neighbours = /.?$/u.exec(text.slice(Math.max(0, start - 2), start))![0];
  if (!CJK.test(neighbours + String.fromCodePoint(text.codePointAt(end) ?? 32))) return run;
  return { ...run, can_open: /\S/.test(after), can_close: /\S/.test(before) };
}

/** Takes the text up to the next mark or bare link. */
export function plainText(state: StateInline, isSilent: boolean): boolean {
  const end = Math.min(state.posMax, (!isSilent && envOf(state).insert?.(state)) || Infinity);
  const text = matchAt(PLAIN, state.src, state.pos)?.[0].slice(0, end - state.pos);
  if (!text) return false;
  if (!isSilent) state.pending += text;
  state.pos += text.length;
  return true;
}

export function bareLink(state: StateInline, isSilent: boolean): boolean {
  const url = !isSilent && state.linkLevel <= 0 && matchAt(BARE_LINK, state.src, state.pos)?.[0];
  if (!url) return false;
  const count = (mark: string): number => url.split(mark).length;
  const surplus: Record<string, number> = {
    ")": count(")") - count("("),
    "]": count("]") - count("["),
  };
  let end = url.replace(/&\w+;$/, "").length;
  for (let last; (last = url[end - 1]!); end--) {
    if (!`?!.,:;*_~'"`.includes(last) && !(last in surplus && surplus[last]!-- > 0)) break;
  }
  const text = url.slice(0, end);
  const href = /^w/i.test(text) ? `http://${text}` : text;
  return pushSpan(state, false, state.pos + end, "bare_link", href);
}

export function footnoteReference(state: StateInline, isSilent: boolean): boolean {
  // Looking ahead, the parser would take it for a link within a link.
  const [whole, label] = (!isSilent && matchAt(FOOTNOTE, state.src, state.pos)) || [];
  if (!whole || !label) return false;
  const type = envOf(state).hasFootnote?.(label.toLowerCase()) ? "footnote" : "verbatim";
  return pushSpan(state, false, state.pos + whole.length, type, label);
}
