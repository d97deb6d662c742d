// Most of a long chat is plain text, from the user and the model in turn. Every dialect writes such
// turns alike, so the core is shown three, and what it puts between those is repeated for the rest.

import type { Message, TextPart } from "../message.js";

/** A run's first message may join the turn before it, and its last ones may get cache marks. */
const [KEPT_FIRST, KEPT_LAST] = [1, 4];
const SAMPLES = 3;

export class PlainRuns {
  /** The texts of each run. */
  readonly #runs: string[][] = [];

  /** `mark` must not occur in the conversation. */
  constructor(private readonly mark: string) {}

  /** The messages, with samples in place of the middle of each run. */
  fold(messages: readonly Message[]): Message[] {
    const folded: Message[] = [];
    let texts: string[] = [];
    for (let at = 0; at <= messages.length; at++) {
      const message = messages[at];
      const text = message && plainTextOf(message);
      if (!text || message.role === messages[at - 1]?.role) {
        this.#foldEnd(folded, texts);
        texts = [];
      }
      if (text) texts.push(text);
      if (message) folded.push(message);
    }
    return folded;
  }

  /** Puts each run's texts into a request's JSON, in place of its samples. */
  unfold(body: string): string {
    if (this.#runs.length === 0) return body;
    const { mark } = this;
    const samples = new RegExp(`${mark}(\\d+)r(.*?)${mark}\\1r(.*?)${mark}\\1r`, "g");
    return body.replace(samples, (_, index: number, afterFirst: string, afterSecond: string) =>
      (this.#runs[index] as string[]).reduce(
        (json, text, at) =>
          json + (at % 2 ? afterFirst : at ? afterSecond : "") + JSON.stringify(text).slice(1, -1),
        "",
      ),
    );
  }

  /** `texts` are those of the last messages. An odd number is folded, so that roles still alternate. */
  #foldEnd(messages: Message[], texts: string[]): void {
    const count = (texts.length - KEPT_FIRST - KEPT_LAST - 1) | 1;
    if (count <= SAMPLES) return;
    const index = this.#runs.push(texts.slice(KEPT_FIRST, KEPT_FIRST + count)) - 1;
    const start = messages.length - texts.length + KEPT_FIRST;
    const parts: TextPart[] = [{ type: "text", text: `${this.mark}${index}r` }];
    const samples = messages.slice(start, start + SAMPLES).map((one) => ({ ...one, parts }));
    messages.splice(start, count, ...samples);
  }
}

/** The text of a message that has nothing else, if the core would send it unchanged. */
function plainTextOf({ id, role, parts }: Message): string | undefined {
  const part = parts[parts[0]?.type === "step-start" ? 1 : 0];
  // The core reads the texts of messages with no id, which a hook has added.
  if (!id || role === "system" || part?.type !== "text" || part !== parts.at(-1)) return undefined;
  const text: string & { isWellFormed?(): boolean } = part.text;
  return !part.providerMetadata && /[^\s\x85]/.test(text) && text.isWellFormed?.()
    ? text
    : undefined;
}
