import type { FilePart, Message, MessagePart } from "../message.js";
import { isToolPart, toolNotesOf, withToolNotes } from "../message.js";
import { randomId } from "../random.js";

const TEXT_TYPE = /^text\/|^application\/(json|xml|x-yaml|yaml|javascript)\b/;

/**
 * Keeps files out of wasm, whose memory never shrinks. The core sees a short stand-in for each
 * payload, and the real one is put into the finished request body.
 */
export class Attachments {
  /** Random, so that no text in the conversation can pose as a stand-in. */
  readonly #mark = randomId();
  readonly #payloads: string[] = [];

  /** The messages as the core should see them. */
  withhold(messages: readonly Message[]): Message[] {
    return messages.map((message) => {
      const isPlain = message.parts.every((part) => part.type === "text");
      if (isPlain) return message;
      return { ...message, parts: message.parts.map((part) => this.#withholdPart(part)) };
    });
  }

  restore(body: string): string {
    if (this.#payloads.length === 0) return body;
    return body.replace(new RegExp(`${this.#mark}(\\d+)x`, "g"), (_, index: string) =>
      JSON.stringify(this.#payloads[Number(index)]).slice(1, -1),
    );
  }

  #withholdPart(part: MessagePart): MessagePart {
    if (part.type === "steering-message") {
      return {
        ...part,
        parts: part.parts.map((inner) => this.#withholdPart(inner)),
      } as MessagePart;
    }
    if (part.type === "file") {
      const content = textIn(part);
      if (content === undefined) return this.#withholdFile(part);
      return {
        type: "text",
        text: `Attached file ${part.filename ?? part.mediaType}:\n${content}`,
      };
    }
    if (!isToolPart(part)) return part;
    const { modelOutput, messages } = toolNotesOf(part);
    if (!modelOutput && !messages) return part;
    const files = modelOutput?.files?.map((file) => this.#withholdFile(file));
    return withToolNotes(part, {
      modelOutput: modelOutput && { ...modelOutput, files },
      // The model never reads a sub-agent's transcript.
      messages: undefined,
      subagent: undefined,
    });
  }

  #withholdFile<File extends { url: string }>(file: File): File {
    const start = /^data:[^,]*;base64,/.exec(file.url)?.[0];
    if (!start) return file;
    const index = this.#payloads.push(file.url.slice(start.length)) - 1;
    return { ...file, url: `${start}${this.#mark}${index}x` };
  }
}

/** Every model can read text, while few dialects take a text file. */
export function textIn({ mediaType, url }: FilePart): string | undefined {
  const start = TEXT_TYPE.test(mediaType) && /^data:[^,]*,/.exec(url)?.[0];
  if (!start) return undefined;
  const payload = url.slice(start.length);
  try {
    if (!start.endsWith(";base64,")) return decodeURIComponent(payload);
    return new TextDecoder().decode(Uint8Array.from(atob(payload), (byte) => byte.charCodeAt(0)));
  } catch {
    return undefined;
  }
}
