// A browser's `dir="auto"` goes by the first letter, which in Arabic or Hebrew is often a Latin name's.

const RTL = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** Code, formulas, tags and addresses are matched only to be passed over. */
const WORDS = /`[^`]*`|\$[^$]*\$|[\\<]\/?\w+|https?:\S+|(\p{L}[\p{L}\p{M}]*)/gu;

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
