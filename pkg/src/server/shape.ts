import { check } from "../shim/error.js";
import { pacer } from "../shim/run/pace.js";
import { Refusal } from "./refusal.js";

/** Room for sub-agents' transcripts around values that nest 128 deep. */
const MAX_DEPTH = 256;
const MAX_FIELDS = 50_000;
/** The limit on values grows with `maxMessages`, and never falls below the second. */
const VALUES_PER_MESSAGE = 32;
const MIN_VALUES = 800_000;
const PIECE = 2 ** 18;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;

/** Comes before parsing, which cannot be interrupted and takes a second for millions of values. */
export async function checkShape(json: string, maxMessages: number): Promise<void> {
  const maxValues = Math.max(maxMessages * VALUES_PER_MESSAGE, MIN_VALUES);
  const pace = pacer();
  /** The number of fields so far, in each open object or array. */
  const open: number[] = [];
  let values = 0;
  let isInString = false;
  for (let at = 0; at < json.length; await pace()) {
    for (const end = Math.min(at + PIECE, json.length); at < end; at++) {
      const code = json.charCodeAt(at);
      if (isInString) {
        const quote = json.indexOf('"', at);
        at = quote < 0 ? json.length : quote;
        isInString = isEscaped(json, at);
      } else if (code === QUOTE) isInString = true;
      else if (code === COMMA) values++;
      else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) open.pop();
      else if (code === OPEN_BRACE || code === OPEN_BRACKET) {
        values++;
        if (open.push(0) > MAX_DEPTH)
          check(false, "body", `nested at most ${MAX_DEPTH} levels deep`);
      } else if (code === COLON && open.length > 0) {
        if (++(open[open.length - 1] as number) > MAX_FIELDS)
          refuse(`${MAX_FIELDS} fields in an object`);
      }
    }
    if (values > maxValues) refuse(`${maxValues} JSON values`);
  }
}

function isEscaped(json: string, at: number): boolean {
  let start = at;
  while (json.charCodeAt(start - 1) === BACKSLASH) start--;
  return (at - start) % 2 === 1;
}

export function refuse(limit: string): never {
  throw new Refusal(413, "limit", `The request is over the limit of ${limit}.`);
}
