// markdown-it, with our rules. The build leaves out all of it but the two parsers that are used here.

import MarkdownIt, { type MarkdownIt as Parser, type Token } from "markdown-it";
import { footnote, innerFences, shallowChildren, tooDeep } from "./blocks.js";
import { details, htmlBlock, htmlSpan } from "./html.js";
import { maths, paragraphWithFormula } from "./maths.js";
import {
  adjustRun,
  bareLink,
  bracketedLink,
  characterReference,
  footnoteReference,
  literalName,
  plainText,
  spacedAddress,
} from "./spans.js";
import type { Env } from "./state.js";
import { table } from "./table.js";
import { closeEmphasis, openCode, openLink } from "./unfinished.js";

let shared: Parser | undefined;

export function parse(kind: "block" | "inline", text: string, env: Env): Token[] {
  const tokens: Token[] = [];
  shared ??= createParser();
  shared[kind].parse(text, shared, env, tokens);
  return tokens;
}

/** Resolves backslash escapes and character references. */
export function unescape(text: string): string {
  return shared!.utils.unescapeAll(text);
}

function createParser(): Parser {
  const parser = new MarkdownIt({ maxNesting: 100 });
  const { block, inline } = parser;
  // A URL is judged when it is drawn.
  parser.validateLink = () => true;
  parser.normalizeLink = (url) => url;

  const { parseLinkDestination } = parser.helpers;
  parser.helpers.parseLinkDestination = (text, start, end) =>
    spacedAddress(text, start) ?? parseLinkDestination(text, start, end);

  const interrupting = { alt: ["paragraph", "reference"] };
  block.ruler.at("table", table, interrupting);
  block.ruler.before("table", "too_deep", tooDeep);
  block.ruler.before("table", "shallow_children", shallowChildren);
  block.ruler.before("fence", "inner_fences", innerFences);
  block.ruler.before("reference", "footnote", footnote, interrupting);
  const endingQuotes = { alt: [...interrupting.alt, "blockquote"] };
  block.ruler.at("html_block", htmlBlock, endingQuotes);
  block.ruler.before("html_block", "details", details, endingQuotes);
  block.ruler.before("lheading", "formula", paragraphWithFormula);

  inline.ruler.at("text", plainText);
  inline.ruler.at("linkify", bareLink);
  inline.ruler.at("autolink", bracketedLink);
  inline.ruler.at("entity", characterReference);
  inline.ruler.at("html_inline", htmlSpan);
  inline.ruler.before("escape", "name", literalName);
  inline.ruler.before("escape", "maths", maths);
  inline.ruler.before("link", "footnote", footnoteReference);
  inline.ruler.before("backticks", "open_code", openCode);
  inline.ruler.after("image", "open_link", openLink);
  inline.ruler2.after("balance_pairs", "open_emphasis", closeEmphasis);
  inline.State = class extends inline.State {
    override scanDelims(start: number, canSplitWord: boolean) {
      const run = super.scanDelims(start, canSplitWord);
      return canSplitWord ? adjustRun(run, this.src, start) : run;
    }
  };
  return parser;
}
