// What a handler does about files, besides running the loop on them.

import { check } from "../shim/error.js";
import type { FileType } from "../shim/files/options.js";
import type { Port } from "../shim/run/port.js";
import type { Selection } from "../shim/run/port.js";

const FILE_START = ";base64,";

/** Counts the inline file data in a JSON text that arrives in pieces. */
export class FileDataCounter {
  count = 0;
  #isInFile = false;
  /** The end of the last piece, which may hold the start of a mark. */
  #tail = "";

  add(piece: string): void {
    const text = this.#tail + piece;
    let at = 0;
    for (;;) {
      const next = text.indexOf(this.#isInFile ? '"' : FILE_START, at);
      if (this.#isInFile) this.count += (next < 0 ? text.length : next) - at;
      if (next < 0) break;
      at = next + (this.#isInFile ? 1 : FILE_START.length);
      this.#isInFile = !this.#isInFile;
    }
    this.#tail = this.#isInFile ? "" : text.slice(Math.max(at, text.length - FILE_START.length));
  }
}

export function checkFileType(command: unknown): FileType {
  const { mediaType, isLink } = command as FileType;
  const isType = typeof mediaType === "string" && /^[\w.+-]{1,99}\/[\w.+*-]{1,99}$/.test(mediaType);
  check(isType, "mediaType", "a media type");
  return { mediaType, isLink: isLink === true, isText: false };
}

/** Lets a page tell a person, before they send a file, that the model cannot read it. */
export async function answerCheckFile(
  type: FileType,
  port: Port,
  selection: Selection,
): Promise<Response> {
  return Response.json({ leftOut: await port.checkFile?.(type, selection) });
}
