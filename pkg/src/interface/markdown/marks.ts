// Finds the line on which each citation's mark belongs. The text itself is never changed, so a mark
// cannot alter how it is parsed.

import type { Citation } from "./options.js";
import { ONLY_MARKS } from "./syntax/unfinished.js";

/** The start of a block of code, or an item's number. */
const OPENING = /^[\s>*+\d.)-]*(```|~~~)[^`]*$|^\s*\d+[.)] +$/;

export interface Mark {
  citation: Citation;
  line: number;
  /** What comes before it on that line. */
  lead: string;
}

export function markOf(citation: Citation, text: string): Mark {
  const lines = text.slice(0, citation.end).split(/\r\n?|\n/);
  // A span may run on into a blank line, a fence or the next item's bullet.
  // The patterns are slow on a long line, which is no such line anyway.
  const isBare = (line: string): boolean =>
    line.length < 200 && (ONLY_MARKS.test(line) || OPENING.test(line));
  while (lines.length > 1 && isBare(lines.at(-1)!)) lines.pop();
  return { citation, line: lines.length - 1, lead: lines.pop()!.trimEnd() };
}
