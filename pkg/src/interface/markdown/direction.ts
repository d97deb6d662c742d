// A browser's `dir="auto"` goes by the first letter, which in Arabic or Hebrew is often a Latin name's.

const RTL = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** Code, formulas, tags and addresses are matched only to be passed over. */
const WORDS = /`[^`]*`|\$[^$]*\$|[\\<]\/?\w+|https?:\S+|(\p{L}[\p{L}\p{M}]*)/gu;

/** A country's code, an area's in brackets, or a zero that begins no date. */
const DIAL_START = /\+\p{Nd}+|\(\p{Nd}+\)|(?!..-..?-)[0٠۰]\p{Nd}+/u.source;
const DIAL_GROUP = /[ \u00a0-](?:\p{Nd}+|\(\p{Nd}+\))/u.source;
/** As in a card's number. Hyphens do not count here: a range is rightly read from the right. */
const SPACED = /\p{Nd}{1,4}(?: \p{Nd}{3,4}){2,}/u.source;
const GROUPED = new RegExp(
  `(?<![\\p{N}.,:/-])((?:${DIAL_START})(?:${DIAL_GROUP})+|${SPACED})(?![.,:/]?\\p{N})`,
  "u",
);

/** How many words are read from the right, and how many from the left. */
export type WordCount = { rtl: number; ltr: number };

export function countWords(text: string): WordCount {
  const count = { rtl: 0, ltr: 0 };
  for (const [, word] of text.matchAll(WORDS)) if (word) count[RTL.test(word) ? "rtl" : "ltr"]++;
  return count;
}

export function directionOfMost({ rtl, ltr }: WordCount): "rtl" | "ltr" | "auto" {
  if (rtl === 0 || rtl === ltr) return "auto";
  return rtl > ltr ? "rtl" : "ltr";
}

/** The value of `dir` for a text: the direction of most of its words. */
export function directionOf(text: string): "rtl" | "ltr" | "auto" {
  return RTL.test(text) ? directionOfMost(countWords(text)) : "auto";
}

/** A text with no letters, as in a cell, takes the direction of what is around it. */
export function mayReadFromRight(text: string): boolean {
  return RTL.test(text) || !/\p{L}/u.test(text);
}

/**
 * Cuts a text around its grouped numbers, which are at the odd places. Among words that are read
 * from the right, their groups would be too, so they must be drawn in `<bdo dir="ltr">`.
 */
export function splitAtNumbers(text: string): string[] {
  return text.split(GROUPED);
}
