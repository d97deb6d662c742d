// What our rules share with markdown-it's.

import type { StateBlock, StateInline, Token } from "markdown-it";

/** Finding the marks in a text can take the square of its length, so a longer one has none. */
export const LONGEST_TEXT = 10_000;

export type Definition = { href: string; title: string };

export type Env = {
  /** Links' definitions by label, and footnotes' by `^` and label. */
  references: Record<string, Definition>;
  /** More of the text that is being parsed may come. */
  isOpen: boolean;
  /** Whether a reference to this footnote is one. */
  hasFootnote?(label: string): boolean;
  /** Adds the tokens that are due between two spans, and says where the next one is. */
  insert?(state: StateInline): number | undefined;
};

export function envOf(state: StateBlock | StateInline): Env {
  return state.env as Env;
}

/** A line without its indentation and its containers' marks. */
export function lineAt(state: StateBlock, line: number): string {
  return state.src.slice(state.bMarks[line]! + state.tShift[line]!, state.eMarks[line]);
}

/** How far a line is indented within its container. Negative if it is outside. */
export function indentAt(state: StateBlock, line: number): number {
  return state.sCount[line]! - state.blkIndent;
}

/** Whether a line starts a block that ends one of the given kind. */
export function interrupts(
  state: StateBlock,
  kind: "paragraph" | "blockquote",
  line: number,
  end: number,
): boolean {
  const { parentType } = state;
  state.parentType = kind;
  const isStart = state.md.block.ruler.getRules(kind).some((rule) => rule(state, line, end, true));
  state.parentType = parentType;
  return isStart;
}

/** Makes a line start after its first `length` characters. */
export function skipMark(state: StateBlock, line: number, length: number): void {
  state.bMarks[line]! += state.tShift[line]! + length;
  state.tShift[line] = 0;
}

/** Adds a block that holds no others, and moves on to the line `end`. */
export function pushLeaf(
  state: StateBlock,
  type: string,
  content: string,
  start: number,
  end: number,
): Token {
  state.line = end;
  return Object.assign(state.push(type, "", 0), { content, map: [start, end] });
}

/** Adds an inline token, unless the parser only looks ahead, and moves on to `end`. */
export function pushSpan(
  state: StateInline,
  isSilent: boolean,
  end: number,
  type: string,
  content: string,
  info = "",
): true {
  const markup = state.src.slice(state.pos, end);
  if (!isSilent) Object.assign(state.push(type, "", 0), { content, info, markup });
  state.pos = end;
  return true;
}

/** The match of a sticky pattern at `start`. */
export function matchAt(pattern: RegExp, text: string, start: number): RegExpExecArray | null {
  pattern.lastIndex = start;
  return pattern.exec(text);
}
