import { isToolPart, type MessagePart, type ToolPart } from "../message.js";
import { isObject } from "../run/input.js";
import type { Pace } from "../run/pace.js";
import { escapedPieces, jsonPieces, weightOf } from "../run/paced-json.js";
import {
  bytesIn,
  isSentAsItIs,
  type MessageChange,
  Payloads,
  SHORTEST_PAYLOAD,
} from "./payloads.js";

/** The weight of about ten values. */
const LARGE_VALUE = 400;
/** The core's default. */
const MAX_TOOL_TEXT_BYTES = 256_000;

const isLarge = (value: unknown): boolean => weightOf(value, LARGE_VALUE) > LARGE_VALUE;

/** For a thread that has other work, such as a server's. */
export class PacedPayloads extends Payloads {
  constructor(
    thresholdTokens: number | undefined,
    private readonly maxToolTextBytes: number = MAX_TOOL_TEXT_BYTES,
  ) {
    // The core builds a request in one call, which only stand-ins keep short for a long history.
    super(thresholdTokens, SHORTEST_PAYLOAD);
    this.rules += ` ${maxToolTextBytes}`;
  }

  /** As `withhold`, in pieces. It also keeps out tools' inputs and outputs, which are slow in wasm. */
  async withholdPaced(message: MessageChange, pace: Pace): Promise<MessageChange> {
    const parts: MessagePart[] = [];
    for (const whole of message.parts) {
      const part = this.withholdPart(whole, message);
      parts.push(
        isToolPart(part) && !this.readLength ? await this.#withholdCall(part, pace) : part,
      );
      while (this.escaped.length < this.payloads.length) {
        const pieces = await escapedPieces(this.payloads[this.escaped.length] as string, pace);
        // Unlike `join`, adding copies nothing yet.
        this.escaped.push(pieces.reduce((all, piece) => all + piece, ""));
      }
      await pace();
    }
    return this.withParts(message, parts);
  }

  async #withholdCall(call: ToolPart, pace: Pace): Promise<ToolPart> {
    let { input, output } = call;
    if (isLarge(input)) {
      // The core sends `{}` for an input that is no object.
      input = isObject(input) ? { [`${this.standIn(await jsonOf(input, pace))}i`]: 0 } : {};
    }
    if (isLarge(output)) {
      const text = typeof output === "string" ? output : (await jsonPieces(output, pace)).join("");
      // The core must cut a longer one, and mend half an emoji.
      const fits = text.length <= this.maxToolTextBytes && bytesIn(text) <= this.maxToolTextBytes;
      if (fits && isSentAsItIs(text) && !text.includes("\\ud")) output = this.standIn(text);
    }
    return { ...call, input, output } as ToolPart;
  }
}

/** With half an emoji mended, as the core would. */
async function jsonOf(value: unknown, pace: Pace): Promise<string> {
  const mend = (piece: string): string =>
    piece.includes("\\ud")
      ? piece.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape[1] === "u" ? "\uFFFD" : escape))
      : piece;
  return (await jsonPieces(value, pace)).map(mend).join("");
}
