const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** Spells out the characters that reorder text unseen, by which `exe` can pass for `pdf`. */
export function revealed(text: string): string {
  return text.replace(REORDERING, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}
