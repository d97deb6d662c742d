import { isInexact } from "./numbers.js";

type Container = Record<string, unknown> | unknown[];

/** An object or array whose end has not arrived. `items` holds its finished members only. */
interface Open {
  items: Container;
  key: string;
  /** The copy that was last handed out, and its unfinished member. Dropped when `items` changes. */
  shown?: { copy: Container; member: unknown };
}

type Expected = "value" | "key" | "colon" | "comma" | "string" | "literal" | "nothing";

/** A snapshot copies each open container, so depth is bounded to keep it cheap. */
const MAX_DEPTH = 512;
/** An unfinished number is read again for each snapshot. */
const MAX_LITERAL = 2_000;
const STRING_STOP = /["\\]/g;
const LITERAL_STOP = /[\s,\]}]/g;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/;
const WORDS = [true, false, null];

/**
 * Reads JSON as it arrives, each character once. What `value` has given out is never changed, and a
 * later value shares with it every object and array that is still the same.
 */
export class PartialJson {
  /** Why the text cannot be read. The value stays as it was before the fault. */
  problem: string | undefined;
  readonly #open: Open[] = [];
  #expected: Expected = "value";
  #root: unknown;
  /** The string or literal that is being read. */
  #token = "";
  #isKey = false;
  /** The start of an escape that the end of a chunk cut. */
  #carry = "";
  /** A container has just begun, so it may end at once. */
  #isEmpty = false;

  get isComplete(): boolean {
    return this.#expected === "nothing" && !this.problem;
  }

  get value(): unknown {
    if (this.#expected === "nothing") return this.#root;
    return this.#open.reduceRight((member, open) => snapshot(open, member), this.#unfinished());
  }

  push(chunk: string): void {
    const text = this.#carry + chunk;
    this.#carry = "";
    try {
      for (let at = 0; at < text.length && !this.problem;) {
        if (this.#expected === "string") at = this.#readString(text, at);
        else if (this.#expected === "literal") at = this.#readLiteral(text, at);
        else at += this.#readMark(text[at] as string);
      }
    } catch (error) {
      this.problem = (error as Error).message;
    }
  }

  /** Only the end of the text shows that a number at the top is whole. */
  end(): void {
    if (this.#open.length === 0 && this.#expected === "literal") this.push(" ");
  }

  #unfinished(): unknown {
    const token = this.#token;
    if (this.#expected === "string") return this.#isKey ? undefined : token;
    if (this.#expected !== "literal" || !token) return undefined;
    const digits = NUMBER.exec(token)?.[0];
    if (!digits) return WORDS.find((word) => `${word}`.startsWith(token));
    return isInexact(digits) ? undefined : Number(digits);
  }

  /** Returns how many characters it took. */
  #readMark(mark: string): 0 | 1 {
    if (mark === " " || mark === "\n" || mark === "\t" || mark === "\r") return 1;
    const expected = this.#expected;
    const mayEnd = this.#isEmpty || this.#expected === "comma";
    const open = this.#open.at(-1);
    const isArray = Array.isArray(open?.items);
    this.#isEmpty = false;
    if (open && mayEnd && mark === (isArray ? "]" : "}")) {
      this.#open.pop();
      this.#add(open.shown && open.shown.member === undefined ? open.shown.copy : open.items);
    } else if (expected === "comma" && mark === ",") {
      this.#expected = isArray ? "value" : "key";
    } else if (expected === "colon" && mark === ":") {
      this.#expected = "value";
    } else if (mark === '"' && (expected === "key" || expected === "value")) {
      this.#expected = "string";
      this.#isKey = expected === "key";
      this.#token = "";
    } else if (expected === "value" && (mark === "{" || mark === "[")) {
      if (this.#open.length === MAX_DEPTH) throw new Error(`It is over ${MAX_DEPTH} levels deep`);
      this.#open.push({ items: mark === "[" ? [] : {}, key: "" });
      this.#expected = mark === "[" ? "value" : "key";
      this.#isEmpty = true;
    } else if (expected === "value" && /[-\dtfn]/.test(mark)) {
      this.#expected = "literal";
      this.#token = "";
      return 0;
    } else {
      throw new Error(`Unexpected ${JSON.stringify(mark)}`);
    }
    return 1;
  }

  #readString(text: string, from: number): number {
    const at = indexOf(STRING_STOP, text, from);
    this.#token += text.slice(from, at);
    if (at === text.length) return at;
    if (text[at] === '"') {
      if (!this.#isKey) this.#add(this.#token);
      else {
        (this.#open.at(-1) as Open).key = this.#token;
        this.#expected = "colon";
      }
      return at + 1;
    }
    // The first half of an emoji waits for the second, or it would be drawn as a box.
    const isPair = /^\\ud[89ab]..(\\u|\\?$)/i.test(text.slice(at, at + 8));
    const end = at + (isPair ? 12 : text[at + 1] === "u" ? 6 : 2);
    if (end > text.length) {
      this.#carry = text.slice(at);
      return text.length;
    }
    this.#token += JSON.parse(`"${text.slice(at, end)}"`);
    return end;
  }

  #readLiteral(text: string, from: number): number {
    const at = indexOf(LITERAL_STOP, text, from);
    this.#token += text.slice(from, at);
    if (this.#token.length > MAX_LITERAL)
      throw new Error(`A number has over ${MAX_LITERAL} digits`);
    if (at === text.length) return at;
    const value: unknown = JSON.parse(this.#token);
    if (typeof value === "number" && isInexact(this.#token)) {
      throw new Error(`${this.#token} cannot be read exactly as a number. Declare it as a string`);
    }
    this.#add(value);
    return at;
  }

  #add(value: unknown): void {
    const open = this.#open.at(-1);
    this.#expected = open ? "comma" : "nothing";
    if (!open) return void (this.#root = value);
    put(open.items, open.key, value);
    // A member that was already shown whole leaves the copy right.
    if (open.shown?.member === value) (open.shown as { member: unknown }).member = undefined;
    else open.shown = undefined;
  }
}

/** `next`, with each part that equals that of `before` taken from `before`. Both are plain JSON. */
export function shareUnchanged(before: unknown, next: unknown): unknown {
  if (!isContainer(before) || !isContainer(next)) return next;
  if (Array.isArray(before) !== Array.isArray(next)) return next;
  const merged: Container = Array.isArray(next) ? [] : {};
  let isSame = Object.keys(before).length === Object.keys(next).length;
  for (const [key, value] of Object.entries(next)) {
    const known = Object.hasOwn(before, key) ? before[key] : undefined;
    const shared = shareUnchanged(known, value);
    isSame &&= shared === known;
    put(merged, key, shared);
  }
  return isSame ? before : merged;
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

function snapshot(open: Open, member: unknown): Container {
  if (open.shown && open.shown.member === member) return open.shown.copy;
  const copy = Array.isArray(open.items) ? open.items.slice() : { ...open.items };
  if (member !== undefined) put(copy, open.key, member);
  open.shown = { copy, member };
  return copy;
}

function put(container: Container, key: string, value: unknown): void {
  if (Array.isArray(container)) return void container.push(value);
  if (key !== "__proto__") return void (container[key] = value);
  // Assigning to this key would replace the prototype.
  const field = { value, writable: true, enumerable: true, configurable: true };
  Object.defineProperty(container, key, field);
}

/** The next match, or else the end of the text. */
function indexOf(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex - 1 : text.length;
}
