// Server-sent events, for the streams that a page reads without the core.

import { fatal } from "../error.js";

/** As the core's default for `limits.maxFrameBytes`. */
const MAX_RECORD_LENGTH = 32 * 2 ** 20;

export interface SseRecord {
  event?: string;
  id?: string;
  /** Its `data:` lines, joined by line feeds. */
  data: string;
}

/** Takes a stream's text in pieces of any size. A record without data is passed over. */
export class SseReader {
  #fields: Partial<SseRecord> = {};
  #line = "";
  /** The last piece ended in a carriage return, whose line feed may begin the next. */
  #endedInReturn = false;

  constructor(
    private readonly onRecord: (record: SseRecord) => void,
    private readonly maxLength: number = MAX_RECORD_LENGTH,
  ) {}

  read(piece: string): void {
    if (!piece) return;
    const text = this.#endedInReturn && piece.startsWith("\n") ? piece.slice(1) : piece;
    this.#endedInReturn = piece.endsWith("\r");
    for (const [index, more] of text.split(/\r\n?|\n/).entries()) {
      if (index > 0) this.#endLine();
      this.#line += more;
      if (this.#line.length + (this.#fields.data?.length ?? 0) > this.maxLength) {
        throw fatal("limit", `A record is over ${this.maxLength / 2 ** 20} MiB.`);
      }
    }
  }

  /** The stream is over. Gives the data of a record that no blank line ended, which may be cut. */
  end(): string | undefined {
    if (this.#line) this.#endLine();
    return this.#fields.data;
  }

  #endLine(): void {
    const fields = this.#fields;
    const line = this.#line;
    this.#line = "";
    if (!line) {
      this.#fields = {};
      if (fields.data !== undefined) this.onRecord(fields as SseRecord);
      return;
    }
    const [start = "", name] = /^(data|event|id)(?:: ?|$)/.exec(line) ?? [];
    const value = line.slice(start.length);
    if (name === "event" || name === "id") fields[name] = value;
    else if (name) fields.data = fields.data === undefined ? value : `${fields.data}\n${value}`;
  }
}
