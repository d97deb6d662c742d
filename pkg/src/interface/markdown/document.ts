import { type Block, isSame, toBlocks } from "./blocks.js";
import { MARKDOWN } from "./syntax/blocks.js";
import { parse } from "./syntax/parser.js";
import type { Definition, Env } from "./syntax/state.js";
import { ONLY_MARKS } from "./syntax/unfinished.js";

/** With no more lines than this to parse again, none are set aside. */
const FEW_LINES = 12;

interface Line {
  number: number;
  text: string;
}

/**
 * Parses a growing text at the cost of what was added.
 *
 * Only the lines that can still matter are parsed again. Those of finished blocks are set aside,
 * and so are those of the finished items, rows or code in a block that is still open. That block
 * keeps its first child and its last, so the parser still sees a list, a table or a fence.
 */
export class Document {
  /** The text up to the end of its last whole line, and how many lines that is. */
  #source = "";
  #count = 0;
  #lines: Line[] = [];
  #finished: Block[] = [];
  #settled = new Map<string, Block[]>();
  #known = new Map<string, Block>();
  /** The definitions in the lines that were set aside, and in the others. */
  #fixed = new Map<string, Definition>();
  #recent = new Map<string, Definition & { line: number }>();

  /** `onDefine` hears of each label whose definition comes, changes or goes. */
  constructor(private readonly onDefine: (label: string) => void) {}

  /** Whether `read` can take this text. */
  isContinuedBy(text: string): boolean {
    // Much faster than `startsWith`, which compares a character at a time.
    return text.slice(0, this.#source.length) === this.#source;
  }

  definition(label: string): Definition | undefined {
    return this.#fixed.get(label) ?? this.#recent.get(label);
  }

  read(text: string, isStreaming: boolean): Block[] {
    const isGrowing = isStreaming || this.#count > 0;
    let last = this.#take(text);
    let blocks = this.#parse(this.#lines, last, isStreaming);
    if (isStreaming && last && last.length < 1000 && ONLY_MARKS.test(last)) {
      const isCode = lastOf(blocks, "code")?.isOpen && !/^[\s>]*(`+|~+)$/.test(last);
      if (!isCode) blocks = this.#parse(this.#lines, (last = ""), true);
    }
    const all = this.#finished.concat(blocks);
    if (isGrowing && this.#lines.length > FEW_LINES) this.#setAside(blocks, last, isStreaming);
    return all;
  }

  /** Notes the new whole lines, and returns what follows them. */
  #take(text: string): string {
    const added = text.slice(this.#source.length);
    // A carriage return at the very end may be half of a line ending.
    const lines = added.split(/\r\n|\r(?!$)|\n/);
    const last = lines.pop()!;
    this.#source = text.slice(0, text.length - last.length);
    const clean = (line: string): string =>
      line.replace(/^\ufeff|\r$/g, "").replaceAll("\0", "\ufffd");
    for (const line of lines) this.#lines.push({ number: this.#count++, text: clean(line) });
    return clean(last);
  }

  #parse(lines: Line[], last: string, isStreaming: boolean): Block[] {
    const numbers = lines.map(({ number }) => number);
    if (last) numbers.push(this.#count);
    const env: Env = { references: Object.create(null), isOpen: isStreaming };
    const tokens = parse("block", lines.map(({ text }) => `${text}\n`).join("") + last, env);

    const earlier = this.#recent;
    this.#recent = new Map();
    for (const token of tokens) {
      const label = token.meta?.label as string | undefined;
      if (label === undefined) continue;
      const [start, end] = token.map!;
      // Half a URL must not be fetched.
      if (isStreaming && end > lines.length) continue;
      const definition = { ...env.references[label]!, line: numbers[start]! };
      if (!this.#recent.has(label)) this.#recent.set(label, definition);
      if (token.hidden) token.content = lines[start]?.text ?? last;
    }
    for (const label of new Set([...earlier.keys(), ...this.#recent.keys()])) {
      const was = earlier.get(label);
      const is = this.#recent.get(label);
      if (was?.href !== is?.href || was?.title !== is?.title) this.onDefine(label);
    }

    const before = this.#known;
    const after = (this.#known = new Map());
    const isLineOpen = last !== "";
    const settled = this.#settled;
    return toBlocks(tokens, { numbers, settled, before, after, isStreaming, isLineOpen });
  }

  #setAside(blocks: Block[], last: string, isStreaming: boolean): void {
    // What a line starts can depend on the line after it.
    const lastCertain = (siblings: Block[]): number =>
      siblings.findLastIndex(({ line }) => line < this.#count - 1);
    let count = Math.max(0, lastCertain(blocks));
    // A definition's title can run over many lines.
    if (blocks[count - 1]?.type === "reference_definition") count--;
    const rest = blocks.slice(count);
    let lines = this.#lines.filter(({ number }) => count === 0 || number >= rest[0]!.line);
    this.#keep(lines);
    this.#finished = this.#finished.concat(blocks.slice(0, count));

    const settled = new Map<string, Block[]>();
    const thin = (block: Block): void => {
      const { children } = block;
      const end = canThin(block, lines) ? lastCertain(children) : 0;
      if (end > 1 && children[end - 1]!.type !== "reference_definition") {
        const from = children[1]!.line;
        const to = children[end]!.line;
        lines = lines.filter(({ number }) => number < from || number >= to);
        settled.set(block.key, children.slice(1, end));
      }
      for (const child of new Set([children[0], children.at(-1)])) if (child) thin(child);
    };
    rest.forEach(thin);
    if (this.#lines.length - lines.length < FEW_LINES / 2) return;

    // Two blocks that become neighbours may run together, so the result is checked.
    const before = [this.#settled, this.#known, this.#recent] as const;
    this.#settled = new Map([...this.#settled, ...settled]);
    const isEqual = isSame(this.#parse(lines, last, isStreaming), rest);
    this.#recent = before[2];
    if (isEqual) this.#keep(lines);
    else [this.#settled, this.#known] = before;
  }

  #keep(lines: Line[]): void {
    const numbers = new Set(lines.map(({ number }) => number));
    for (const [label, definition] of this.#recent) {
      if (numbers.has(definition.line) || definition.line === this.#count) continue;
      if (!this.#fixed.has(label)) this.#fixed.set(label, definition);
      this.#recent.delete(label);
    }
    this.#lines = lines;
  }
}

/** Not if the way in which its later lines are read depends on its earlier ones. */
function canThin({ type, info, line }: Block, lines: Line[]): boolean {
  if (type === "list_item") return !info;
  if (type !== "code" || !MARKDOWN.test(info)) return true;
  return !lines.some(({ number, text }) => number > line && /```|~~~/.test(text));
}

/** The block of this type in which the text ends. */
function lastOf(blocks: Block[], type: string): Block | undefined {
  const block = blocks.at(-1);
  return !block || block.type === type ? block : lastOf(block.children, type);
}
