import type { MarkedToken, Token } from "marked";

const CODE_SPAN = /(`+)[^`]+\1/g;
/** A link or an image whose target is still being written. */
const OPEN_LINK = /!?\[([^[\]]*)\]\([^()\s]*$/;
/** Two asterisks before a word, and after a space or a mark: not those of `2**8`. */
const OPEN_BOLD = /(^|[^\w*])\*\*([^\s*][^*]*)?\*?$/;

/** A growing block's text as it is likely to end, so that its marks do not flash by. */
export function withLikelyEnd(block: Token): string {
  if (!endsInProse(block)) return block.raw;
  const start = block.raw.lastIndexOf("\n") + 1;
  return block.raw.slice(0, start) + closeLine(block.raw.slice(start));
}

function closeLine(line: string): string {
  const prose = line.replace(CODE_SPAN, "c");
  if (prose.includes("``") || prose.includes("\\")) return line;
  if (prose.includes("`")) return line.endsWith("`") ? line.slice(0, -1) : `${line}\``;
  if (OPEN_LINK.test(prose)) return closeLine(line.replace(OPEN_LINK, "$1"));
  const bold = prose.split("**").length % 2 === 0 && OPEN_BOLD.exec(prose);
  if (!bold) return line;
  const bare = line.replace(/\*{1,3}$/, "");
  return bold[2] ? `${bare.trimEnd()}**` : bare;
}

function endsInProse(anyToken: Token | undefined): boolean {
  const token = anyToken as MarkedToken | undefined;
  if (token?.type === "list") return endsInProse(token.items.at(-1)?.tokens.at(-1));
  if (token?.type === "blockquote") return endsInProse(token.tokens.at(-1));
  return ["paragraph", "text", "heading", "table"].includes(token?.type ?? "");
}
