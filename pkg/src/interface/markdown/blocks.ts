// Turns the parser's tokens into a tree, in which a block that has not changed keeps its identity.

import type { Token } from "markdown-it";
import { unescape } from "./syntax/parser.js";
import { LONGEST_TEXT } from "./syntax/state.js";

/** Code is coloured and laid out in pieces of this many lines. */
const PIECE_LINES = 8;

/** By the type of its parent, the mark that a first paragraph may start with: a task's, or an alert's. */
const FIRST_MARKS: Record<string, RegExp> = {
  list_item: /^\[([ xX])\]\s+/,
  blockquote: /^\[!(note|tip|important|warning|caution)\]/i,
};

export interface Block {
  /** A token's type without `_open`, or `piece` of code, or `lines` of a very long paragraph. */
  type: string;
  /** Names the block for as long as the text only grows. */
  key: string;
  /** The line on which it starts. */
  line: number;
  text: string;
  /** A heading's tag, an item's number, the mark of a task or an alert, a fence's language or a footnote's label. */
  info: string;
  children: Block[];
  /** More of its text may come. */
  isOpen: boolean;
}

export interface BlockContext {
  /** For each line that was parsed, its number in the whole text. */
  numbers: number[];
  /** By a block's key, the children after its first whose lines were not parsed again. */
  settled: Map<string, Block[]>;
  /** The blocks of the parse before, and of this one, by key. */
  before: Map<string, Block>;
  after: Map<string, Block>;
  isStreaming: boolean;
  /** The last line has not ended. */
  isLineOpen: boolean;
}

export function isSame<Item>(some: readonly Item[], others: readonly Item[]): boolean {
  return some.length === others.length && some.every((item, index) => item === others[index]);
}

export function toBlocks(tokens: Token[], context: BlockContext): Block[] {
  const { numbers, settled, before, after } = context;
  let next = 0;

  const keyOf = (type: string, start: number, level: number): string =>
    `${type} ${numbers[start]} ${level}`;

  function make(type: string, start: number, level: number, fields: Partial<Block>): Block {
    const key = keyOf(type, start, level);
    const { text = "", info = "", isOpen = false } = fields;
    let { children = [] } = fields;
    const middle = settled.get(key);
    if (middle) children = children.slice(0, 1).concat(middle, children.slice(1));
    let block = before.get(key);
    const isKept = block?.text === text && block.info === info && block.isOpen === isOpen;
    if (!block || !isKept || !isSame(block.children, children))
      block = { type, key, line: numbers[start]!, text, info, children, isOpen };
    after.set(key, block);
    return block;
  }

  function read(token: Token, startOf?: string): Block {
    const { level, info } = token;
    const [start, end] = token.map!;
    const type = token.type.replace("_open", "");
    const isLast = context.isStreaming && end === numbers.length;
    let text = token.content;

    if (type === "fence" || type === "code_block") {
      const first = type === "fence" ? start + 1 : start;
      const lines = text ? text.replace(/\n$/, "").split("\n") : [];
      const children = [];
      for (let at = 0; at < lines.length; at += PIECE_LINES) {
        const piece = lines.slice(at, at + PIECE_LINES).join("\n");
        children.push(make("piece", first + at, level, { text: piece }));
      }
      const isOpen = isLast && first + lines.length >= end;
      return make("code", start, level, { info: unescape(info).trim(), children, isOpen });
    }
    if (type !== "paragraph" && type !== "heading") {
      const children = token.nesting > 0 ? readChildren(type) : [];
      const isOpen = (type === "row" || type === "summary") && isLast && context.isLineOpen;
      return make(type, start, level, { text, info, children, isOpen });
    }

    if (token.nesting > 0) text = tokens[(next += 2) - 2]!.content;
    if (text.length > LONGEST_TEXT || settled.has(keyOf("lines", start, level))) {
      const children = text.split("\n").map((line, at, { length }) =>
        make("paragraph", start + at, level, {
          text: line.trim(),
          isOpen: isLast && at === length - 1,
        }),
      );
      return make("lines", start, level, { children });
    }
    if (type === "heading")
      return make(type, start, level, {
        text,
        info: token.tag,
        isOpen: isLast && context.isLineOpen,
      });
    const [box = "", mark] = FIRST_MARKS[startOf!]?.exec(text) ?? [];
    return make(type, start, level, { text: text.slice(box.length), info: mark, isOpen: isLast });
  }

  function readChildren(parent?: string): Block[] {
    const children: Block[] = [];
    for (let token; (token = tokens[next++]) && token.nesting >= 0;)
      children.push(read(token, children.length === 0 ? parent : undefined));
    return children;
  }

  return readChildren();
}
