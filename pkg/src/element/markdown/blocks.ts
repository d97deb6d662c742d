import { Lexer, type Token } from "marked";
import { withLikelyEnd } from "./unfinished.js";

/** Finding the marks in a paragraph can take the square of its length. */
const LONGEST_PARAGRAPH = 10_000;

class BoundedLexer extends Lexer {
  override inlineTokens(raw: string, tokens: Token[] = []): Token[] {
    if (raw.length <= LONGEST_PARAGRAPH) return super.inlineTokens(raw, tokens);
    tokens.push({ type: "verbatim", raw });
    return tokens;
  }
}

/** Splits growing Markdown into blocks. A finished block is parsed once, and keeps its identity. */
export class Blocks {
  #finished: Token[] = [];
  /** The text from which the finished blocks came. */
  #source = "";

  read(markdown: string, isStreaming: boolean): Token[] {
    const text = markdown.replace(/\r\n?/g, "\n");
    const isContinued = text.startsWith(this.#source);
    let tokens = isContinued ? lex(text.slice(this.#source.length)) : [];
    // A link's definition gives meaning to references in the blocks before it.
    if (!isContinued || (!isStreaming && this.#source && tokens.some(isDefinition))) {
      [this.#finished, this.#source, tokens] = [[], "", lex(text)];
    }

    const blocks = [...this.#finished, ...(isStreaming ? anticipate(tokens) : tokens)];
    for (const token of tokens.slice(0, countFinished(tokens))) {
      if (isDefinition(token) || !text.startsWith(token.raw, this.#source.length)) break;
      this.#finished.push(token);
      this.#source += token.raw;
    }
    return blocks;
  }
}

function lex(raw: string): Token[] {
  try {
    return new BoundedLexer({ gfm: true, breaks: true }).lex(raw);
  } catch {
    // Nested more deeply than the stack allows.
    return [{ type: "html", block: true, raw, text: raw }];
  }
}

function anticipate(tokens: Token[]): Token[] {
  const last = tokens.at(-1);
  if (!last || last.raw.length > LONGEST_PARAGRAPH) return tokens;
  const likely = withLikelyEnd(last);
  return likely === last.raw ? tokens : [...tokens.slice(0, -1), ...lex(likely)];
}

function isDefinition(token: Token): boolean {
  return token.type === "def";
}

/** Until its first line is whole, the last block may yet turn out to belong to the one before. */
function countFinished(tokens: Token[]): number {
  const starts = tokens.flatMap((token, index) => (token.type === "space" ? [] : index));
  const hasWholeLine = tokens.slice(starts.at(-1)).some((token) => token.raw.includes("\n"));
  return starts.at(hasWholeLine ? -1 : -2) ?? 0;
}
