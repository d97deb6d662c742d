// Marks within a line, where models or CJK text need other rules than CommonMark's.

import type { StateInline } from "markdown-it";
import { envOf, matchAt, pushSpan } from "./state.js";

export const CJK = /[\p{scx=Han}\p{scx=Kana}\p{scx=Hira}\p{scx=Hang}\uff00-\uffef]/u;
const PLAIN = /(?:(?!\b(?:https?:\/\/|www\.))[^\n!$&*<[\\\]_`~])+/iy;
/** The host is ASCII. The rest ends at a space, a mark or full-width punctuation. */
const BARE_LINK =
  /\b(?:https?:\/\/|www\.)[\w[][\w.:@%[\]-]*(?:[/?#](?:(?!\*\*|~~)[^\s<`‘-”…、-〄〈-〟！-／：-＠［-｀｛-･])*)?/iy;
/** These scripts put no space after an address, so a change to them within a name ends it. */
const AFTER_LINK = new RegExp(`(?<=[a-z\\d])${CJK.source}(?![^/.]*[/.]\\w)`, "iu");
/** An address on the web or a file's name, up to its link's title or closing bracket. */
const SPACED_ADDRESS =
  /(?<=\]\()(?:https?:\/\/[^\s/]+\/|(?=[^\n)]*\.[a-z]{2,4}\)))(?:[^\n()<"]|\([^\n()]*\)(?!\)))+?(?=\)| +["'])/y;
/** A separator in a Windows path, with the name after it, or the start of a network path. */
const PATH =
  /(?<=(?:\b[a-z]:|%\w+%|(?<!\S)\.\.?|\\[a-z][\w.-]*)(?:\\[^\\\n]{1,40}){0,20}(?<! ))\\(?!\\)(?:\*\.|\w*)|(?<![\w:\\])\\\\(?=[\w.-]+\\\w)/iy;
/** A name such as `__init__`: in a path or a call, or one of those that are often met alone. */
const DUNDER =
  /__(?:\w+__(?=\.\w|[(/\\])|(?<=[./]__)\w+__|(?:init|main|name|all|str|repr|file|dict|call|proto|pycache)__)/y;
const BRACKETED_LINK = /<([a-z][a-z\d+.-]+:[^\s<>]*|([\w.+-]+@[\w.-]+))>/iy;
const REFERENCE = /&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z]\w+);/iy;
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
  const match = !isSilent && state.linkLevel <= 0 && matchAt(BARE_LINK, state.src, state.pos);
  if (!match) return false;
  const url = match[0].split(AFTER_LINK, 1)[0]!;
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

/** A URL or a mail address between angle brackets. */
export function bracketedLink(state: StateInline, isSilent: boolean): boolean {
  const [whole, text, address] = matchAt(BRACKETED_LINK, state.src, state.pos) ?? [];
  if (!whole) return false;
  const href = address ? `mailto:${address}` : text!;
  return pushSpan(state, isSilent, state.pos + whole.length, "bare_link", href, text);
}

/** `&amp;` or `&#38;`. One that names no character stays as it was written. */
export function characterReference(state: StateInline, isSilent: boolean): boolean {
  const [whole] = matchAt(REFERENCE, state.src, state.pos) ?? [];
  if (!whole) return false;
  const character = state.md.utils.unescapeAll(whole === "&#0;" ? "\ufffd" : whole);
  return pushSpan(state, isSilent, state.pos + whole.length, "text_special", character);
}

/** Keeps the backslashes and underscores of a name from being read as marks. */
export function literalName(state: StateInline, isSilent: boolean): boolean {
  const { src, pos } = state;
  const pattern = src[pos] === "\\" ? PATH : DUNDER;
  const name = matchAt(pattern, src, pos)?.[0];
  return !!name && pushSpan(state, isSilent, pos + name.length, "text", name);
}

/** A link's address with spaces in it, at the first of which CommonMark would give up. */
export function spacedAddress(
  text: string,
  start: number,
): { ok: true; str: string; pos: number } | undefined {
  const [str = ""] = matchAt(SPACED_ADDRESS, text, start) ?? [];
  return /\S +\S/.test(str) ? { ok: true, str, pos: start + str.length } : undefined;
}

export function footnoteReference(state: StateInline, isSilent: boolean): boolean {
  // Looking ahead, the parser would take it for a link within a link.
  const [whole, label] = (!isSilent && matchAt(FOOTNOTE, state.src, state.pos)) || [];
  if (!whole || !label) return false;
  const type = envOf(state).hasFootnote?.(label.toLowerCase()) ? "footnote" : "verbatim";
  return pushSpan(state, false, state.pos + whole.length, type, label);
}
