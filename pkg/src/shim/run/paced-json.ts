// Writes large JSON in pieces, so that a server's other streams go on meanwhile.

import { endOfSlice, type Pace } from "./pace.js";

/** About how many characters are written at once. */
export const PIECE: number = 2 ** 18;
/** Writing a value takes about as long as writing this many characters. */
const VALUE_WEIGHT = 32;

/** The work of writing a value, in characters. Counting ends once it is over `most`. */
export function weightOf(value: unknown, most: number = PIECE): number {
  if (typeof value === "string") return VALUE_WEIGHT + value.length;
  let weight = VALUE_WEIGHT;
  if (typeof value !== "object" || value === null) return weight;
  for (const inner of Array.isArray(value) ? value : Object.values(value)) {
    if (weight > most) break;
    weight += weightOf(inner, most - weight);
  }
  return weight;
}

/**
 * The text that `JSON.stringify` gives for plain data, as a list of pieces. `replacer` must not
 * depend on its key, and must not change what it has returned before.
 */
export async function jsonPieces(
  value: unknown,
  pace: Pace,
  replacer?: (key: string, value: unknown) => unknown,
): Promise<string[]> {
  const pieces = [""];
  function add(text: string): void {
    if ((pieces.at(-1) as string).length + text.length > PIECE) pieces.push(text);
    else pieces[pieces.length - 1] += text;
  }

  async function write(given: unknown): Promise<void> {
    if (weightOf(given) <= PIECE) return add(JSON.stringify(given, replacer) ?? "null");
    const heavy = replacer ? replacer("", given) : given;
    if (typeof heavy === "string") {
      for (const piece of ['"', ...(await escapedPieces(heavy, pace)), '"']) add(piece);
      return;
    }
    const isList = Array.isArray(heavy);
    let separator = "";
    add(isList ? "[" : "{");
    for (const [key, inner] of isList ? heavy.entries() : Object.entries(heavy as object)) {
      if (inner === undefined && !isList) continue;
      add(isList ? separator : `${separator}${JSON.stringify(key)}:`);
      separator = ",";
      await write(inner);
      await pace();
    }
    add(isList ? "]" : "}");
  }

  await write(value);
  return pieces;
}

/** A text as it stands between the quotes of a JSON string. */
export async function escapedPieces(text: string, pace: Pace): Promise<string[]> {
  const pieces: string[] = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = endOfSlice(text, start + PIECE);
    const piece = text.slice(start, end);
    // Base64 is the common case, and needs no copy.
    pieces.push(/[^\w+/=]/.test(piece) ? JSON.stringify(piece).slice(1, -1) : piece);
    await pace();
  }
  return pieces;
}
