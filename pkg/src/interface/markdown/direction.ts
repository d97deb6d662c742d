// A browser's `dir="auto"` goes by the first letter, which in Arabic or Hebrew is often a Latin name's.

const RTL = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** Code, formulas, tags and addresses are matched only to be passed over. */
const WORDS = /`[^`]*`|\$[^$]*\$|[\\<]\/?\w+|https?:\S+|(\p{L}[\p{L}\p{M}]*)/gu;

/**
 * Digits in groups: a phone's, after `+`, a bracket or a zero that begins no date, or a card's, with
 * spaces. Other hyphens make a range or a date, which is rightly read from the right.
 */
const GROUPED =
  /(?<![\p{N}.,:/-])((?:\+|\((?=\p{N}+\))|(?!..-..?-)[0٠۰])\p{N}+(?:\)?[ \xa0-]\(?\p{N}+)+|\p{N}+(?: \p{N}{3,}){2,})(?![.,:/]?\p{N})/u;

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

/**
 * Cuts a text around its grouped numbers, which are at the odd places and must be drawn in
 * `<bdo dir="ltr">`. Among words that are read from the right, their groups would be too. A text with
 * no letters, as in a cell, may be among such words.
 */
export function splitAtNumbers(text: string): string[] {
  return RTL.test(text) || !/\p{L}/u.test(text) ? text.split(GROUPED) : [text];
}
