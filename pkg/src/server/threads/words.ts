// Cuts a text into what a store indexes. A search is cut in the same way, and matches the starts.

import { isHidden } from "../../conversation/thread/actors.js";
import type { Message, MessagePart } from "../../shim/message.js";
import type { WordList } from "../store/types.js";
import { messageKey } from "./format.js";

/** How much of one message's text is searched. */
const MAX_TEXT = 200_000;
/** Longer words are told apart by this much of their start. */
const WORD_LENGTH = 40;
/** The distinct words of one text, in UTF-16 units. PostgreSQL takes 1 MiB in a row of its index. */
const MAX_INDEXED = 200_000;
/** What a store adds to each word, in the same units. */
const WORD_OVERHEAD = 5;

const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const HAS_UNSPACED = new RegExp(`[${UNSPACED}]`, "u");
const RUN = new RegExp(`([${UNSPACED}]+)|[^${UNSPACED}]+`, "gu");
/** Accents, the vowel points of Hebrew and Arabic, and the selectors that follow emoji. */
const OPTIONAL_MARKS = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u064b-\u065f]|[\ufe00-\ufe0f]/g;

/** The texts of one write. They are cut up only if the write is made. */
export class StagedWords {
  readonly #texts = new Map<string, string>();

  get lists(): WordList[] {
    return Array.from(this.#texts, ([id, text]) => ({ id, words: wordsOf(text) }));
  }

  /** A reply is indexed when it ends, and not at each of its checkpoints. */
  putMessage(message: Message): void {
    if (message.status === "running" || isHidden(message)) return;
    this.#texts.set(messageKey(message.id), message.parts.map(textIn).join("\n"));
  }

  removeMessage(id: string): void {
    this.#texts.set(messageKey(id), "");
  }

  putTitle(title = ""): void {
    this.#texts.set("title", title);
  }
}

function textIn(part: MessagePart): string {
  if (part.type === "text") return part.text;
  if (part.type === "file") return part.filename ?? "";
  return part.type === "steering-message" ? part.parts.map(textIn).join("\n") : "";
}

/** Each once, and without case or accents, so that `cafe` finds `Café`. */
export function wordsOf(text: string): string[] {
  const folded = text
    .slice(0, MAX_TEXT)
    .normalize("NFKD")
    .replace(OPTIONAL_MARKS, "")
    .normalize("NFC")
    .toLowerCase();
  const words = new Set<string>();
  let size = 0;
  for (const [found] of folded.matchAll(WORD)) {
    for (const word of HAS_UNSPACED.test(found) ? piecesOf(found) : [found]) {
      const start = startOf(word);
      if (words.has(start)) continue;
      size += start.length + WORD_OVERHEAD;
      if (size > MAX_INDEXED) return [...words];
      words.add(start);
    }
  }
  return [...words];
}

/** In a script that joins its words, one may begin anywhere, so each letter is kept with the next. */
function* piecesOf(found: string): Generator<string> {
  for (const [run, unspaced] of found.matchAll(RUN)) {
    if (!unspaced) {
      yield run;
      continue;
    }
    let previous = "";
    for (const letter of run) {
      if (previous) yield previous + letter;
      previous = letter;
    }
    yield previous;
  }
}

function startOf(word: string): string {
  if (word.length <= WORD_LENGTH) return word;
  // By code point, so that no letter is halved.
  return [...word.slice(0, 2 * WORD_LENGTH)].slice(0, WORD_LENGTH).join("");
}
