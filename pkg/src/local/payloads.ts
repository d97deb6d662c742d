import type { Message, MessagePart } from "../message.js";
import { isToolPart, toolNotesOf, withToolNotes } from "../message.js";
import { randomId } from "../random.js";

/** About twice the length of a stand-in. */
const LONG_TEXT = 64;

/**
 * Keeps files and long texts out of wasm, where copies cost time and memory never shrinks. The core
 * sees a short stand-in for each payload, and the real one is put into the finished request body.
 */
export class Payloads {
  /** Random, so that no text in the conversation can pose as a stand-in. */
  readonly #mark = randomId();
  readonly #payloads: string[] = [];
  /** Keyed by a file's URL. */
  readonly #fileStandIns = new Map<string, string>();

  /** `isTextRead` says that the core needs the texts themselves, as compaction does. */
  constructor(private readonly isTextRead: boolean) {}

  /** The messages as the core should see them. */
  withhold(messages: readonly Message[]): Message[] {
    return messages.map((message) => {
      // The core compares these texts from one request to the next, and stand-ins differ each time.
      const isCompared = message.role === "system" || message.id === "";
      const withhold = (part: MessagePart): MessagePart =>
        isCompared && part.type === "text" ? part : this.#withholdPart(part);
      return { ...message, parts: message.parts.map(withhold) };
    });
  }

  restore(body: string): string {
    if (this.#payloads.length === 0) return body;
    return body.replace(new RegExp(`${this.#mark}(\\d+)x`, "g"), (_, index: string) =>
      JSON.stringify(this.#payloads[Number(index)]).slice(1, -1),
    );
  }

  /** What a body from the core holds if, and only if, it sends the file at this URL. */
  traceOf(url: string): string {
    return this.#fileStandIns.get(url) ?? JSON.stringify(url);
  }

  #withholdPart(part: MessagePart): MessagePart {
    if (part.type === "text") return { ...part, text: this.#withholdText(part.text) };
    if (part.type === "steering-message") {
      return {
        ...part,
        parts: part.parts.map((inner) => this.#withholdPart(inner)),
      } as MessagePart;
    }
    if (part.type === "file") return this.#withholdFile(part);
    if (!isToolPart(part)) return part;
    const { modelOutput, messages, subagent, shell } = toolNotesOf(part);
    if (!modelOutput && !messages && !subagent && !shell) return part;
    const files = modelOutput?.files?.map((file) => this.#withholdFile(file));
    return withToolNotes(part, {
      modelOutput: modelOutput && { ...modelOutput, files },
      // The model never reads a sub-agent's transcript, or a terminal.
      messages: undefined,
      subagent: undefined,
      shell: undefined,
    });
  }

  /** White space at the end stays, for the core to trim where a provider needs that. */
  #withholdText(text: string): string {
    if (this.isTextRead || !(text?.length > LONG_TEXT)) return text;
    const start = text.trimEnd();
    return isSentAsItIs(start) ? this.#standIn(start) + text.slice(start.length) : text;
  }

  #withholdFile<File extends { url: string }>(file: File): File {
    const start = /^data:[^,]*;base64,/.exec(file.url)?.[0];
    if (!start) return file;
    const standIn = this.#fileStandIns.get(file.url) ?? this.#standIn(file.url.slice(start.length));
    this.#fileStandIns.set(file.url, standIn);
    return { ...file, url: start + standIn };
  }

  #standIn(payload: string): string {
    return `${this.#mark}${this.#payloads.push(payload) - 1}x`;
  }
}

/** The core trims or drops a text that ends in white space, and mends half an emoji. */
function isSentAsItIs(text: string & { isWellFormed?(): boolean }): boolean {
  return text?.length > LONG_TEXT && !!text.isWellFormed?.() && !/[\s\x85]/.test(text.slice(-1));
}
