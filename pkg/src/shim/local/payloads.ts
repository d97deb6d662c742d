import type { JsonObject } from "../../../generated/types.js";
import type { Message, MessageNotes, MessagePart, TextPart, ToolPart } from "../message.js";
import { isToolPart, notesOf, toolNotesOf, withToolNotes } from "../message.js";
import { randomId } from "../random.js";
import { endOfSlice } from "../run/pace.js";

/** About twice the length of a stand-in. */
export const SHORTEST_PAYLOAD = 64;
/** The core reads a shorter text once, which costs less than putting it into each request. */
const LONG_TEXT = 2 ** 14;
/** As the core estimates tokens. */
const BYTES_PER_TOKEN = 4;
/** Compaction keeps this much of every text for a summary, however small its threshold is. */
const LEAST_READ = 200;

/** A message that replaces the core's at `index`. Its `parts` follow the first `keptParts` of that. */
export interface MessageChange extends Message {
  index: number;
  keptParts: number;
}

/**
 * Keeps files and long texts out of wasm, where copies cost time and memory never shrinks. The core
 * sees a short stand-in for each payload, and the real one is put into the finished request body.
 */
export class Payloads {
  /** The length of all payloads. */
  size = 0;
  /** Two that have the same rules withhold the same of a part. */
  rules: string;
  /** Random, so that no text in the conversation can pose as a stand-in. */
  readonly #mark = randomId();
  protected readonly payloads: string[] = [];
  /** The payloads as they go into a JSON string, where that has been worked out ahead. */
  protected readonly escaped: string[] = [];
  /** Keyed by payload, since a file's text is made anew for each request. */
  readonly #standIns = new Map<string, string>();
  /** Keyed by a file's URL. */
  readonly #fileStandIns = new Map<string, string>();
  /** How much of a text the core needs to read itself. */
  protected readonly readLength: number;

  /** Compaction measures and summarises texts, but reads no more of one than its threshold. */
  constructor(
    thresholdTokens: number | undefined,
    private readonly longText: number = LONG_TEXT,
  ) {
    this.readLength =
      thresholdTokens === undefined ? 0 : Math.max(thresholdTokens * BYTES_PER_TOKEN, LEAST_READ);
    this.rules = `${this.readLength} ${longText}`;
  }

  /** The messages as the core should see them. */
  withhold(messages: readonly MessageChange[]): MessageChange[] {
    return messages.map((message) =>
      this.withParts(
        message,
        message.parts.map((part) => this.withholdPart(part, message)),
      ),
    );
  }

  restore(body: string): string {
    if (this.payloads.length === 0) return body;
    const standIn = `${this.#mark}(\\d+)x`;
    // An input's stand-in is an object, which some dialects send as a string of JSON.
    const pattern = new RegExp(`{"${standIn}i":0}|{\\\\"${standIn}i\\\\":0}|${standIn}`, "g");
    return body.replace(pattern, (_, input?: string, quotedInput?: string, text?: string) => {
      const index = Number(input ?? quotedInput ?? text);
      const payload = this.payloads[index] as string;
      return input ? payload : (this.escaped[index] ?? JSON.stringify(payload).slice(1, -1));
    });
  }

  /** What a body from the core holds if, and only if, it sends the file at this URL. */
  traceOf(url: string): string {
    return this.#fileStandIns.get(url) ?? url;
  }

  protected withParts(message: MessageChange, parts: MessagePart[]): MessageChange {
    const { id, role, index, keptParts } = message;
    const seen: MessageChange = { id, role, parts, index, keptParts };
    if (message.metadata) seen.metadata = { millrace: notesForCore(message) };
    return seen;
  }

  protected withholdPart(part: MessagePart, message: Message): MessagePart {
    if (part.type === "text") {
      // The core compares these texts from one request to the next, and stand-ins differ between runs.
      const isCompared = message.role === "system" || message.id === "";
      // Compaction may cut a reply between its steps, so it must know the size of each.
      const isMeasured = this.readLength > 0 && message.role !== "user";
      return isCompared || isMeasured ? part : this.#withholdText(part);
    }
    if (part.type === "steering-message") {
      return {
        ...part,
        parts: part.parts.map((inner) => this.withholdPart(inner, message)),
      } as MessagePart;
    }
    if (part.type === "file") return this.#withholdFile(part);
    if (!isToolPart(part)) return part;
    const read = partForCore(part) as ToolPart;
    const { modelOutput } = toolNotesOf(read);
    if (!modelOutput) return read;
    const files = modelOutput.files?.map((file) => this.#withholdFile(file));
    return withToolNotes(read, { modelOutput: { ...modelOutput, files } });
  }

  /** White space at the end stays, for the core to trim where a provider needs that. */
  #withholdText(part: TextPart): TextPart & { withheld?: number } {
    const { text } = part;
    if (!(text?.length > this.readLength + this.longText)) return part;
    const start = endOfSlice(text, this.readLength);
    const rest = text.slice(start).trimEnd();
    if (!isSentAsItIs(rest)) return part;
    const standIn = this.standIn(rest);
    return {
      ...part,
      text: text.slice(0, start) + standIn + text.slice(start + rest.length),
      withheld: this.readLength && bytesIn(rest) - standIn.length,
    };
  }

  #withholdFile<File extends { url: string }>(file: File): File {
    const start = /^data:[^,]*;base64,/.exec(file.url)?.[0];
    if (!start) return file;
    const standIn = this.#fileStandIns.get(file.url) ?? this.standIn(file.url.slice(start.length));
    this.#fileStandIns.set(file.url, standIn);
    return { ...file, url: start + standIn };
  }

  protected standIn(payload: string): string {
    const known = this.#standIns.get(payload);
    if (known) return known;
    const standIn = `${this.#mark}${this.payloads.length}x`;
    this.payloads.push(payload);
    this.#standIns.set(payload, standIn);
    this.size += payload.length;
    return standIn;
  }
}

/** The app's own metadata may be large, and the core builds a request from these notes alone. */
export function notesForCore(message: Message): MessageNotes {
  const { midStep, contextTokens, compaction } = notesOf(message);
  return { midStep, contextTokens, compaction };
}

/** The model never reads a sub-agent's transcript, a terminal, a signature or terms. */
export function partForCore(part: MessagePart): MessagePart {
  if (!isToolPart(part)) return part;
  const { messages, subagent, shell, signature, terms, ...millrace } = toolNotesOf(part);
  if (!messages && !subagent && !shell && !signature && !terms) return part;
  return { ...part, toolMetadata: { millrace: millrace as JsonObject } };
}

export function bytesIn(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** The core trims or drops a text that ends in white space, and mends half an emoji. */
export function isSentAsItIs(text: string & { isWellFormed?(): boolean }): boolean {
  return (
    text?.length > SHORTEST_PAYLOAD && !!text.isWellFormed?.() && !/[\s\x85]/.test(text.slice(-1))
  );
}
