import type { Message, MessagePart } from "../message.js";
import { isToolPart, notesOf, toolNotesOf, withToolNotes } from "../message.js";
import { randomId } from "../random.js";
import { endOfSlice } from "../run/pace.js";

/** About twice the length of a stand-in. */
const LONG_TEXT = 64;
/** As the core estimates tokens. */
const BYTES_PER_TOKEN = 4;
/** Compaction keeps this much of every text for a summary, however small its threshold is. */
const LEAST_READ = 200;

/**
 * Keeps files and long texts out of wasm, where copies cost time and memory never shrinks. The core
 * sees a short stand-in for each payload, and the real one is put into the finished request body.
 */
export class Payloads {
  /** Random, so that no text in the conversation can pose as a stand-in. */
  readonly #mark = randomId();
  protected readonly payloads: string[] = [];
  /** The payloads as they go into a JSON string, where that has been worked out ahead. */
  protected readonly escaped: string[] = [];
  /** Keyed by a file's URL. */
  readonly #fileStandIns = new Map<string, string>();
  /** How much of a text the core needs to read itself. */
  protected readonly readLength: number;

  /** Compaction measures and summarises texts, but reads no more of one than its threshold. */
  constructor(thresholdTokens: number | undefined) {
    this.readLength =
      thresholdTokens === undefined ? 0 : Math.max(thresholdTokens * BYTES_PER_TOKEN, LEAST_READ);
  }

  /** The messages as the core should see them. */
  withhold(messages: readonly Message[]): Message[] {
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

  protected withParts(message: Message, parts: MessagePart[]): Message {
    const seen: Message & { withheld?: number } = { id: message.id, role: message.role, parts };
    if (message.metadata) {
      // The app's own metadata may be large, and the core builds a request from these notes alone.
      const { midStep, contextTokens, compaction } = notesOf(message);
      seen.metadata = { millrace: { midStep, contextTokens, compaction } };
    }
    if (!this.readLength) return seen;
    message.parts.forEach((part, at) => {
      const kept = parts[at];
      if (part.type !== "text" || kept?.type !== "text" || kept.text === part.text) return;
      seen.withheld = (seen.withheld ?? 0) + bytesIn(part.text) - bytesIn(kept.text);
    });
    return seen;
  }

  protected withholdPart(part: MessagePart, message: Message): MessagePart {
    if (part.type === "text") {
      // The core compares these texts from one request to the next, and stand-ins differ each time.
      const isCompared = message.role === "system" || message.id === "";
      // Compaction may cut a reply between its steps, so it must know the size of each.
      const isMeasured = this.readLength > 0 && message.role !== "user";
      return isCompared || isMeasured ? part : { ...part, text: this.#withholdText(part.text) };
    }
    if (part.type === "steering-message") {
      return {
        ...part,
        parts: part.parts.map((inner) => this.withholdPart(inner, message)),
      } as MessagePart;
    }
    if (part.type === "file") return this.#withholdFile(part);
    if (!isToolPart(part)) return part;
    const { modelOutput, messages, subagent, shell, signature } = toolNotesOf(part);
    if (!modelOutput && !messages && !subagent && !shell && !signature) return part;
    const files = modelOutput?.files?.map((file) => this.#withholdFile(file));
    return withToolNotes(part, {
      modelOutput: modelOutput && { ...modelOutput, files },
      // The model never reads a sub-agent's transcript, a terminal or a signature.
      messages: undefined,
      subagent: undefined,
      shell: undefined,
      signature: undefined,
    });
  }

  /** White space at the end stays, for the core to trim where a provider needs that. */
  #withholdText(text: string): string {
    if (!(text?.length > this.readLength + LONG_TEXT)) return text;
    const start = endOfSlice(text, this.readLength);
    const rest = text.slice(start).trimEnd();
    if (!isSentAsItIs(rest)) return text;
    return text.slice(0, start) + this.standIn(rest) + text.slice(start + rest.length);
  }

  #withholdFile<File extends { url: string }>(file: File): File {
    const start = /^data:[^,]*;base64,/.exec(file.url)?.[0];
    if (!start) return file;
    const standIn = this.#fileStandIns.get(file.url) ?? this.standIn(file.url.slice(start.length));
    this.#fileStandIns.set(file.url, standIn);
    return { ...file, url: start + standIn };
  }

  protected standIn(payload: string): string {
    return `${this.#mark}${this.payloads.push(payload) - 1}x`;
  }
}

export function bytesIn(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** The core trims or drops a text that ends in white space, and mends half an emoji. */
export function isSentAsItIs(text: string & { isWellFormed?(): boolean }): boolean {
  return text?.length > LONG_TEXT && !!text.isWellFormed?.() && !/[\s\x85]/.test(text.slice(-1));
}
